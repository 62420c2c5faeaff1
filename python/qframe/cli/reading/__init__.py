"""From files to a `Table` of cells, and from cells to numbers."""
