"""The statistics of a clustering for CSR rows, at a cost that follows their stored values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qframe._model import Model
from qframe._types import Floats, Indices, Labels

_BLOCK_VALUES = 1 << 20


def _blocks(rows: Any) -> Iterator[tuple[slice, Any, Indices]]:
    """Float64 copies of runs of rows, each with the row that every stored value is in."""
    step = max(1, _BLOCK_VALUES * rows.shape[0] // max(rows.nnz, 1))
    for start in range(0, rows.shape[0], step):
        span = slice(start, start + step)
        block = rows[span].astype(np.float64)
        block.sum_duplicates()
        yield span, block, np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))


def spreads(
    rows: Any, weights: Floats | None, labels: Labels, model: Model
) -> tuple[Floats, Floats, Indices]:
    """What `_native.spreads` gives for dense rows."""
    if rows.shape != (len(labels), model.centers.shape[1]):
        raise ValueError(f"rows of shape {rows.shape} do not fit the labels and the centres")
    k, center_squares = len(model.centers), np.square(model.centers).sum(axis=1)
    distances = np.empty(len(labels))
    for span, block, row_of in _blocks(rows):
        facing = model.centers[labels[span][row_of], block.indices]
        products = np.bincount(row_of, block.data * facing, block.shape[0])
        squares = np.bincount(row_of, np.square(block.data), block.shape[0])
        distances[span] = _distances(products, squares, center_squares[labels[span]], model.metric)
    weighted = distances if weights is None else weights * distances
    candidates = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
    candidates = candidates[np.argsort(distances[candidates], kind="stable")]
    clusters, firsts = np.unique(labels[candidates], return_index=True)
    nearest = np.full(k, -1)
    nearest[clusters] = candidates[firsts]
    totals = np.bincount(labels, weighted, k), np.bincount(labels, weighted * distances, k)
    return totals[0].astype(float), totals[1].astype(float), nearest


def moments(
    rows: Any, weights: Floats | None, labels: Labels, sizes: Floats
) -> tuple[Floats, Floats, Floats]:
    """The mean of each cluster, and the mean and variance of all rows."""
    sums, squares = np.zeros((len(sizes), rows.shape[1])), np.zeros(rows.shape[1])
    for span, block, row_of in _blocks(rows):
        weighted = block.data if weights is None else block.data * weights[span][row_of]
        np.add.at(sums, (labels[span][row_of], block.indices), weighted)
        np.add.at(squares, block.indices, weighted * block.data)
    mean = sums.sum(axis=0) / sizes.sum()
    variance = np.maximum(squares / sizes.sum() - np.square(mean), 0)
    return sums / np.where(sizes > 0, sizes, 1)[:, None], mean, variance


def pairwise(rows: Any, metric: str) -> Floats:
    """The distances between all of a few rows."""
    rows = rows.astype(np.float64)
    products = (rows @ rows.T).toarray(order="C")
    squares = products.diagonal()
    return _distances(products, squares[:, None], squares, metric)


def _distances(products: Any, left_squares: Any, right_squares: Any, metric: str) -> Floats:
    if metric == "cosine":
        distances = np.maximum(1 - products / np.sqrt(left_squares) / np.sqrt(right_squares), 0)
    elif metric == "euclidean":
        distances = np.sqrt(np.maximum(left_squares - 2 * products + right_squares, 0))
    else:
        raise TypeError(f"the metric {metric!r} needs dense rows")
    return np.asarray(distances)
