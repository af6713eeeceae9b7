"""Splits, the plan of cells, measuring one cell, and the processes that do it."""
