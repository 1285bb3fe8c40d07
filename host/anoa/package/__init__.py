"""Images for other hosts than the builder."""
