"""The one driver of a run, over rows in memory or in Dask blocks."""
