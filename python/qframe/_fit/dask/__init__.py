"""A Dask collection as a source: passes over its blocks, and the sample that stages see."""
