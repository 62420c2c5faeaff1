"""The outcome of a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from qframe._input import read_only
from qframe._model import Model
from qframe._util import checks
from qframe.typing import Floats, Indices, Labels, Rows

# What lies behind the methods is imported on first use, to keep `import qframe` quick.
if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from qframe._summary import Summary


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a result was fitted on, in the caller's units. They are not copied.

    If they are only a weighted sample, `source_rows` says which of the caller's rows each is.
    """

    rows: Rows
    weights: Floats | None
    source_rows: Indices | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A clustering. It cannot be changed, and its arrays are read-only.

    It refers to the rows that it was fitted on without copying them. A saved, pickled or copied
    result leaves them behind and takes its summary along.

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
    _saved_summary: Summary | None = field(default=None, repr=False)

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

    @property
    def standardized(self) -> bool:
        """Whether distances are measured on columns scaled to variance 1."""
        return self._model.scaling is not None

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        """The kinds of `plot` that this result has the details for."""
        from qframe import _plots

        return _plots.kinds_of(self)

    def predict(self, X: Any, *, n_threads: int | None = None) -> Labels:
        """The nearest centre of each row of `X`. A frame's columns are matched by name."""
        return self._model.predict(X, n_threads)

    def transform(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The distance from each row of `X` to each centre under the metric, shape (n, k)."""
        return cast(Floats, self._model.transform(X, n_threads))

    def summary(self, X: Any = None) -> Summary:
        """Each cluster's size, spread, most typical row and the features that set it apart.

        It describes the rows of the fit, or those of `X` by their nearest centres.

        Raises
        ------
        ValueError : if the rows of the fit were changed in place before the first call.
        """
        from qframe._summary import summarize

        return self._summary if X is None else summarize(self, X)

    def silhouette(
        self,
        X: Any = None,
        *,
        sample_size: int | None = None,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> float:
        """The mean silhouette of the rows of the fit, or of `X`: from -1 to 1; NaN for one cluster.

        It is exact for up to `sample_size` rows, and estimated from about that many otherwise. The
        default is 10,000, falling to 2,000 for long rows.
        """
        from qframe._labelled import LabelledRows

        size = None if sample_size is None else checks.integer("sample_size", sample_size, 100)
        return LabelledRows.of(self, X, n_threads).silhouette(size, checks.seed(random_state))

    def plot(self, kind: str = "clusters", ax: Axes | None = None, *, X: Any = None) -> Axes:
        """Draw with matplotlib, on `ax` or in a new figure, and return the axes.

        Parameters
        ----------
        kind : "clusters"; or what an initializer saw: "evidence" (auto), "qho", "potential"
            (s-kmeans), "decision" (data-mass) or "swarm" (pso-ga). See `plot_kinds`.
        X : for "clusters", rows to draw in place of those of the fit.
        """
        from qframe import _plots

        return _plots.plot(self, kind, ax, X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `qframe.load`. An earlier file stays intact if this fails."""
        from qframe import _storage

        _storage.save(self, path)

    @cached_property
    def _summary(self) -> Summary:
        from qframe._summary import summarize

        return summarize(self) if self._saved_summary is None else self._saved_summary

    def _summary_if_known(self) -> Summary | None:
        from qframe._labelled import RowsUnavailableError

        try:
            return self._summary
        except RowsUnavailableError:
            return None

    def __reduce__(self) -> tuple[Callable[[dict[str, Any]], Result], tuple[dict[str, Any]]]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        # Lazy labels are computed, because their graph holds the rows or the way to them.
        state["labels"] = np.asarray(self.labels)
        state["details"] = {stage: dict(entries) for stage, entries in self.details.items()}
        return restore, (state | {"_training": None, "_saved_summary": self._summary_if_known()},)

    def __repr__(self) -> str:
        from qframe._display import layout

        return layout(self).text()

    def _repr_html_(self) -> str:
        from qframe._display import layout

        return layout(self).html()


def restore(state: dict[str, Any]) -> Result:
    """A result from its fields, with their arrays and details made read-only."""

    def frozen(entries: Mapping[str, Any]) -> dict[str, Any]:
        return {n: read_only(v) if isinstance(v, np.ndarray) else v for n, v in entries.items()}

    details = {stage: MappingProxyType(frozen(own)) for stage, own in state["details"].items()}
    return Result(**frozen(state | {"details": MappingProxyType(details)}))


def load(path: str | os.PathLike[str]) -> Result:
    """Read a model file that `Result.save` wrote. Nothing in the file is ever run as code.

    Raises
    ------
    ValueError : if the file is truncated, damaged, of another kind, or from a newer qframe.
    """
    from qframe import _storage

    return _storage.load(path)
