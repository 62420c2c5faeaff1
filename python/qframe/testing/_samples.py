"""Rows with a known answer, and plain float64 references to hold results against."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qframe._data.metrics.haversine import EARTH_RADIUS_KM
from qframe.typing import Floats, Indices

Array = NDArray[Any]


class Groups(NamedTuple):
    """Shuffled rows, the group of each, and a row of each group to start a refiner from."""

    X: Floats
    truth: Indices
    firsts: Indices


def groups(n_rows: int = 900, k: int = 9, n_columns: int = 2, spread: float = 0.06) -> Groups:
    """Round groups of somewhat unequal sizes, about one unit apart."""
    rng = np.random.default_rng(20)
    side = int(np.ceil(np.sqrt(k)))
    places = rng.uniform(-0.1, 0.1, (k, n_columns))
    places[:, :2] += np.column_stack(np.divmod(np.arange(k), side)) + 1
    shares = np.linspace(1, 2, k)
    truth = rng.choice(k, n_rows, p=shares / shares.sum())
    X = places[truth] + rng.normal(0, spread, (n_rows, n_columns))
    return Groups(X, truth, np.unique(truth, return_index=True)[1])


def noise(n_rows: int, n_columns: int) -> Floats:
    return np.random.default_rng(21).normal(size=(n_rows, n_columns))


def same_partition(first: Array, second: Array) -> bool:
    """Whether two labellings differ only in the clusters' numbers."""
    pairs = len(np.unique(np.column_stack([first, second]), axis=0))
    return pairs == len(np.unique(first)) == len(np.unique(second))


def paired_distances(first: Array, second: Array, metric: str) -> Floats:
    """The distances between matching rows of two arrays that broadcast together."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    if metric == "haversine":
        a, b = np.radians(first), np.radians(second)
        halves = np.sin((a - b) / 2) ** 2
        chord = halves[..., 0] + np.cos(a[..., 0]) * np.cos(b[..., 0]) * halves[..., 1]
        return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(chord)))
    return np.asarray(np.linalg.norm(first - second, 1 if metric == "manhattan" else 2, axis=-1))


def distance_matrix(X: Array, metric: str) -> Floats:
    return paired_distances(X[:, None], X[None], metric)
