"""Read table files: `loader` picks a reader, `layout` finds the table among the cells, and `columns` types it."""
