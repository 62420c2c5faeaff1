"""The outcome of a run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from qframe._model import Model
from qframe._types import Floats, Indices, Labels, Rows


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a result was fitted on, in the caller's units. They are not copied.

    If they are only a weighted sample, `source_rows` says which of the caller's rows each is.
    """

    rows: Rows
    weights: Floats | None
    source_rows: Indices | None = None


@dataclass(frozen=True, eq=False)
class Result:
    """A clustering. It cannot be changed, and its arrays are read-only.

    Attributes
    ----------
    labels : shape (n,). Each row's cluster.
    centers : shape (k, d), float64, in the units of `X`.
    sizes : shape (k,). Each cluster's number of rows, or its total weight.
    inertia : the weighted sum of squared distances, or of plain distances for medoids.
    n_iter, converged : how the refiners ended.
    initial_centers : where the refiners started, in the order of `centers`.
    medoid_indices : the rows of `X` that are the centres, or None.
    details : what each stage reported, by its name.
    init, refine : the names of the stages that ran.
    """

    labels: Labels
    centers: Floats
    sizes: Floats
    inertia: float
    n_iter: int
    converged: bool
    initial_centers: Floats
    medoid_indices: Indices | None
    details: Mapping[str, Mapping[str, Any]]
    init: str
    refine: tuple[str, ...]
    _model: Model = field(repr=False)
    _training: Training | None = field(repr=False)

    @property
    def n_clusters(self) -> int:
        return len(self.centers)

    @property
    def metric(self) -> str:
        return self._model.metric

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names, if `X` was a data frame."""
        return self._model.columns

    def predict(self, X: Any, *, n_threads: int | None = None) -> Labels:
        """The nearest centre of each row of `X`. A frame's columns are matched by name."""
        return self._model.predict(X, n_threads)

    def transform(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The distance from each row of `X` to each centre under the metric, shape (n, k)."""
        return self._model.transform(X, n_threads)


load = None
