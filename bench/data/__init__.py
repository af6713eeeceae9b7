"""Loaders, the named data sets and the duplicate audit."""
