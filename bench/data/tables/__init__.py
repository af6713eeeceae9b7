"""Table files to typed columns: `files` reads cells, `layout` finds the table, `columns` types it."""
