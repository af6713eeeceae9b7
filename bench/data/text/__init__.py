"""Labelled text, from lines, a table or folders."""
