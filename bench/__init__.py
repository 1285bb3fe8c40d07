"""Measures Anoa beside its peers. `bench/run` is the command."""
