"""Input: arrays, frames, sparse matrices and Dask collections, and the metrics on their rows."""
