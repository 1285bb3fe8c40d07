"""What Anoa is measured against."""
