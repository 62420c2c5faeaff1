"""Rows, ways to cut them into blocks, and what must hold of every result."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

# Uneven and empty blocks, with more rows in all than the sample holds.
LENGTHS = (0, 61_000, 1, 0, 7, 25_000, 3_000, 30_992, 0)


def blobs(n_rows, k=6, n_columns=3, spread=12.0, seed=3):
    """Gaussian clusters of unequal sizes, sorted by cluster."""
    rng = np.random.default_rng(seed)
    truth = np.sort(rng.choice(k, n_rows, p=np.arange(1, k + 1) / sum(range(k + 1))))
    return spread * rng.normal(size=(k, n_columns))[truth] + rng.normal(size=(n_rows, n_columns))


def uneven(X):
    return da.from_array(X, (LENGTHS, -1))


def unknown(array):
    """The same blocks, of lengths that Dask does not know."""
    chunks = ((np.nan,) * array.numblocks[0], *array.chunks[1:])
    return array.map_blocks(np.copy, chunks=chunks)


def frame(X, npartitions=4):
    return dd.from_pandas(pd.DataFrame(X, columns=list("abc")), npartitions=npartitions)


def assert_promises(result, X, weights=None, *, by_size=True):
    labels = result.labels.compute()
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels, result.predict(X))
    np.testing.assert_allclose(result.sizes, np.bincount(labels, weights))
    assert not by_size or (np.diff(result.sizes) <= 0).all()
    costs = result.transform(X).min(axis=1)
    if result.medoid_indices is None:
        costs = 2 * costs if result.metric == "cosine" else costs**2
    assert result.inertia == pytest.approx((costs * (1 if weights is None else weights)).sum())
