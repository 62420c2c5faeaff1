"""Measures that do not rely on any of the libraries under test."""

import time

import numpy as np

_BLOCK = 4096


def sse(X, centers):
    """The sum of squared distances from each row to its nearest centre, in float64."""
    origin = X[:_BLOCK].mean(axis=0, dtype=np.float64)
    centers = np.asarray(centers, np.float64) - origin
    total = 0.0
    for start in range(0, len(X), _BLOCK):
        rows = X[start : start + _BLOCK] - origin
        nearest = ((centers**2).sum(axis=1) - 2 * rows @ centers.T).argmin(axis=1)
        total += ((rows - centers[nearest]) ** 2).sum()
    return total


def least_time(function, seconds=0.03):
    """The least time of as many calls as fit in `seconds`, or of one."""
    times = []
    while sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
