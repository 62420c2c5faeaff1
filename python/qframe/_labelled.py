"""Rows together with their clusters: what summaries, silhouettes and plots are made from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qframe import _input, _native, _sparse
from qframe._contract import MEAN_METRICS, Problem
from qframe._model import Model
from qframe._scaling import bulk_moments
from qframe._util import checks
from qframe.typing import Floats, Indices, Labels, Rows

if TYPE_CHECKING:
    from qframe._result import Result

# Far above what another order of summation can do to the inertia.
_INERTIA_TOLERANCE = 1e-7
# Sparse rows are measured through a matrix of distances, which has this many rows at most.
_SPARSE_SILHOUETTE_ROWS = 2000


class RowsUnavailableError(ValueError):
    """The rows that a result was fitted on are gone, or are no longer what they were."""


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Dense or CSR rows in the caller's units."""

    model: Model
    rows: Rows
    labels: Labels
    weights: Floats | None
    # Which of the caller's rows these are, if they are a sample.
    source_rows: Indices | None
    n_threads: int

    @classmethod
    def of(cls, result: Result, X: Any = None, n_threads: int | None = None) -> LabelledRows:
        """The rows of `X` by their nearest centres, or else the rows of the fit."""
        model, training, threads = result._model, result._training, checks.threads(n_threads)
        if _input.is_dask(X):
            raise TypeError("X is a Dask collection; compute it, or a sample of it, first")
        if X is not None:
            rows, _ = _input.read(X, model.columns)
            return cls(model, rows, model.predict(rows, threads), None, None, threads)
        if training is None:
            raise RowsUnavailableError(
                "a loaded or copied result does not hold the rows; pass them as X"
            )
        rows, weights, source_rows = training.rows, training.weights, training.source_rows
        if source_rows is not None or _input.is_dask(result.labels):
            return cls(model, rows, model.predict(rows, threads), weights, source_rows, threads)
        labelled = cls(model, rows, result.labels, weights, None, threads)
        if not labelled._has_inertia_of(result):
            raise RowsUnavailableError(
                "X has been changed since the fit; pass the rows as they were as X"
            )
        return labelled

    def _has_inertia_of(self, result: Result) -> bool:
        """Tells changed rows at no cost to the fit, which a copy or a checksum would have."""
        try:
            distances, squares, _ = self.spreads
        except ValueError:
            return False
        if result.medoid_indices is not None or result.metric not in MEAN_METRICS:
            inertia = distances.sum()
        else:
            inertia = 2 * distances.sum() if result.metric == "cosine" else squares.sum()
        return bool(abs(inertia - result.inertia) <= _INERTIA_TOLERANCE * result.inertia)

    @property
    def is_sparse(self) -> bool:
        return _sparse.is_sparse(self.rows)

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.labels, self.weights, len(self.model.centers)).astype(float)

    @cached_property
    def _problem(self) -> Problem:
        """The rows as they were clustered."""
        scaling = self.model.scaling
        rows = self.rows if scaling is None else scaling.apply(self.rows, self.n_threads)
        return self._pose(rows, self.weights, self.model.metric)

    def _pose(self, rows: Rows, weights: Floats | None, metric: str) -> Problem:
        dataset = _native.Dataset(rows, weights, metric == "cosine", self.n_threads)
        return Problem(dataset, metric=metric, n_threads=self.n_threads)

    @cached_property
    def spreads(self) -> tuple[Floats, Floats, Indices]:
        """By cluster: the weighted sums of distances and of squares, and the nearest row or -1."""
        # Copied, because an unpickled array need not be aligned.
        return _native.spreads(self._problem, self.model.centers.copy(), self.labels)

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean of each cluster, and the mean and variance of all rows but far cells."""
        rows, weights, labels = self.rows, self.weights, self.labels
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            rows, weights, labels = _input.take(rows, kept, rows.dtype), weights[kept], labels[kept]
        problem = self._pose(rows, weights, "euclidean")
        mean, variance = _native.moments(problem) if self.is_sparse else bulk_moments(problem)
        means = _native.means(problem, labels, np.tile(mean, (len(self.sizes), 1)))
        return means, mean, variance

    def silhouette(self, sample_size: int | None, seed: int) -> float:
        k, (n_rows, n_columns) = len(self.sizes), self.rows.shape
        if self.model.metric == "precomputed" and n_rows != n_columns:
            raise ValueError("a silhouette needs the distances between all rows: a square X")
        if not self.is_sparse:
            # A pair of rows costs about as much as their length, so this evens out the time.
            length = {"haversine": 40, "precomputed": 16}.get(self.model.metric) or n_columns
            size = sample_size or min(10_000, max(2000, int((2e9 / length) ** 0.5)))
            return _native.silhouette(self._problem, self.labels, k, size, seed)
        size = min(sample_size or _SPARSE_SILHOUETTE_ROWS, _SPARSE_SILHOUETTE_ROWS)
        chosen, weights = self.sample(size, seed)
        distances = _sparse_distances(self.rows[chosen], self.model.metric)
        problem = self._pose(distances, weights, "precomputed")
        return _native.silhouette(problem, self.labels[chosen], k, len(chosen), seed)

    def sample(self, size: int, seed: int = 0) -> tuple[Indices, Floats]:
        """About `size` rows, with some of every cluster, and the weight that each stands for."""
        return _native.draw_members(self._problem, self.labels, len(self.model.centers), size, seed)


def _sparse_distances(rows: Any, metric: str) -> Floats:
    """Between all of a few CSR rows, up to a factor that no silhouette depends on."""
    rows = _sparse.unit_rows(rows) if metric == "cosine" else rows.astype(np.float64)
    products = (rows @ rows.T).toarray(order="C")
    lengths = products.diagonal()
    squares: Floats = np.maximum(lengths[:, None] - 2 * products + lengths, 0)
    return squares if metric == "cosine" else np.sqrt(squares)
