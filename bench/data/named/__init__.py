"""Data sets that are asked for by name, and their downloads."""
