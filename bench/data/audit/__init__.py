"""The audit: what in a data set would flatter a model, found before any split is drawn.

`copies` finds the samples that must stay on one side of a split. `entities` and `leaks` find the columns of a table
that a model must not see. All judge by the values, and take a column's name only as a hint.
"""
