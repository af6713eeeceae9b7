"""The result files: the only code that knows their format."""
