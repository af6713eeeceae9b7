"""Loaders, the named data sets and the audit."""
