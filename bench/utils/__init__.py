"""Plumbing that knows nothing of models or data sets: files, imports, options, rows and spelling."""
