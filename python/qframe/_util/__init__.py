"""General tools: errors, argument checks, text tables, atomic writes and progress."""
