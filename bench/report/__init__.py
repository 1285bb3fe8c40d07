"""Turns samples into a stored record, tables and a chart."""
