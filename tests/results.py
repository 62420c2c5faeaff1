"""Rows and results that the tests of `Result` share."""

import dataclasses

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import pairwise_distances

import qframe
from qframe import METRICS


def blobs(n=300, d=4, k=3, seed=0):
    """Rows around `k` centres that lie well apart. Row i belongs to centre i % k."""
    rng = np.random.default_rng(seed)
    return rng.uniform(-20, 20, (k, d))[np.arange(n) % k] + rng.normal(size=(n, d))


def distances(rows, points, metric):
    """The distance from each row to each point, computed naively."""
    if metric == "haversine":
        return 6371.0088 * pairwise_distances(np.radians(rows), np.radians(points), metric=metric)
    if metric == "euclidean":
        return np.linalg.norm(rows[:, None] - points, axis=2)
    return pairwise_distances(rows, points, metric=metric)


def fit(metric, k=3, **settings):
    """Rows that suit the metric, and their result."""
    X = blobs(120, 2 if metric == "haversine" else 4, k)
    if metric == "precomputed":
        X = distances(X, X, "euclidean")
    refine = "kmeans" if metric in METRICS[:2] else "kmedoids"
    return X, qframe.run(X, k, metric=metric, refine=refine, **settings)


def dense_and_sparse(metric, k, **settings):
    """The results from one start on the same rows, stored both ways."""
    X = np.maximum(blobs(200, 12), 0)
    settings |= {"init": X[:k], "metric": metric}
    return qframe.run(X, **settings), qframe.run(csr_array(X), **settings)


def reporting(details, row_details=None):
    """An initializer that starts at the first rows and reports these details."""

    def start(problem):
        return qframe.Solution(problem.X[: problem.k], details, row_details or {})

    return start


def assert_same(left, right):
    """Equal in type and value, all the way down."""
    assert type(left) is type(right)
    if isinstance(left, np.ndarray):
        np.testing.assert_array_equal(left, right, strict=True)
    elif isinstance(left, qframe.Result):
        for name in [field.name for field in dataclasses.fields(left) if field.repr]:
            assert_same(getattr(left, name), getattr(right, name))
        for name in ("metric", "columns", "standardized"):
            assert getattr(left, name) == getattr(right, name)
        assert left.summary() == right.summary()
    elif hasattr(left, "items"):
        assert_same(list(left.items()), list(right.items()))
    elif isinstance(left, list | tuple):
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    else:
        assert left == right or (left != left and right != right)
