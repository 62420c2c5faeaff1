"""Runs on Dask collections."""
