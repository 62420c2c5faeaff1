"""Comparison of methods."""

compare = None
