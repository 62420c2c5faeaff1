"""What a plugin receives, what it returns, and what it can declare."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qframe import _input, _native, _sparse
from qframe._util import checks
from qframe.typing import Floats, Rows

METRICS = ("euclidean", "cosine", "manhattan", "haversine", "precomputed")
MEAN_METRICS = METRICS[:2]
EFFORTS = ("fast", "balanced", "best")

_Stage = TypeVar("_Stage", bound=Callable[..., Any])


def ignore_progress(fraction: float) -> None:
    """The progress callback of a run that nobody watches."""


@dataclass(frozen=True, eq=False)
class Problem:
    """One stage's view of a run.

    Rows of weight zero are left out, and `standardize` is already applied.

    Attributes
    ----------
    dataset : the rows and weights, as `qframe.kernels` reads them.
    n_clusters : how many centres are wanted. Only a stage that declares `finds_k` sees None.
    max_clusters : the caller's cap on k, or None. The host enforces it.
    metric, effort : as given to `qframe.run`.
    seed : a 64-bit seed of this stage's own. `rng` is made from it.
    n_threads : how many threads the stage may use.
    progress : call it with the fraction done, from 0 to 1.
    """

    dataset: _native.Dataset = field(repr=False)
    n_clusters: int | None = None
    max_clusters: int | None = None
    metric: str = "euclidean"
    effort: str = "balanced"
    seed: int = 0
    n_threads: int = 1
    progress: Callable[[float], None] = field(default=ignore_progress, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.dataset.shape

    @property
    def is_sparse(self) -> bool:
        """Whether `X` is a SciPy CSR matrix. Only stages that declare `sparse` meet one."""
        return not isinstance(self.dataset.values, np.ndarray)

    @property
    def k(self) -> int:
        """`n_clusters`, for stages that are always told it."""
        if self.n_clusters is None:
            raise ValueError("the number of clusters is not known yet")
        return self.n_clusters

    @cached_property
    def X(self) -> Rows:
        """The rows: read-only, finite, C-ordered float32 or float64.

        Under the cosine metric this is a copy at unit length, made on first use.
        """
        rows = self.dataset.values
        if self.is_sparse:
            matrix: Rows = _sparse.unit_rows(rows) if self.metric == "cosine" else rows
            return matrix
        if self.metric == "cosine":
            rows = _native.take_rows(self, np.arange(len(rows)))
        return _input.read_only(rows)

    @property
    def sample_weight(self) -> Floats | None:
        """The rows' positive weights, read-only, or None if they all count alike."""
        weights = self.dataset.weights
        return None if weights is None else _input.read_only(weights)

    @cached_property
    def rng(self) -> np.random.Generator:
        """This stage's own random generator."""
        return np.random.default_rng(self.seed)

    def replace(self, **changes: Any) -> Problem:
        """A copy with some attributes changed."""
        return dataclasses.replace(self, **changes)

    def with_rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, metric: str | None = None
    ) -> Problem:
        """The same settings on other rows, such as a sample. Weights must be positive."""
        metric = checks.choice("metric", metric or self.metric, METRICS)
        rows, _ = _input.read(X)
        weights = (
            None if sample_weight is None else _input.read_weights(sample_weight, rows.shape[0])
        )
        if weights is not None and not weights.all():
            raise ValueError("the weights of a Problem must be positive")
        dataset = _native.Dataset(rows, weights, metric == "cosine", self.n_threads)
        return self.replace(dataset=dataset, metric=metric)


@dataclass(frozen=True, eq=False)
class Solution:
    """What a stage returns when it has more to say than its centres.

    Attributes
    ----------
    centers : shape (k, d).
    details : appears as `Result.details[name of the stage]`.
    row_details : further details with one entry for each row of the problem. The host lines them
        up with the caller's rows.
    n_iter, converged : how an iterative refiner ended.
    medoid_indices : the rows that the centres are. The objective is then plain distances.
    labels : each row's cluster. Only for a refiner that declares `constrained`.
    partition : what `qframe.kernels.assign` gave for these centres, to save the host a pass.
    """

    centers: ArrayLike
    details: Mapping[str, Any] = field(default_factory=dict)
    row_details: Mapping[str, ArrayLike] = field(default_factory=dict)
    n_iter: int = 0
    converged: bool = True
    medoid_indices: ArrayLike | None = None
    labels: ArrayLike | None = None
    partition: _native.Partition | None = None


@dataclass(frozen=True)
class Capabilities:
    """What a stage declared with `supports`."""

    finds_k: bool = False
    weights: bool = True
    metrics: tuple[str, ...] = MEAN_METRICS
    sparse: bool = False
    constrained: bool = False


def supports(
    *,
    finds_k: bool = False,
    weights: bool = True,
    metrics: Collection[str] = MEAN_METRICS,
    sparse: bool = False,
    constrained: bool = False,
) -> Callable[[_Stage], _Stage]:
    """Declare what an initializer or refiner can do. The host refuses the rest before any work.

    Parameters
    ----------
    finds_k : the initializer chooses k itself when `problem.n_clusters` is None.
    weights : the stage may be run with `sample_weight`.
    metrics : the metrics that it works under. An initializer that lists "euclidean" is also used
        for "manhattan", "haversine" and "precomputed", on Euclidean coordinates of the rows.
    sparse : it accepts a SciPy CSR matrix as `problem.X`.
    constrained : the refiner returns `labels` that need not name each row's nearest centre.
    """
    metrics = [metrics] if isinstance(metrics, str) else metrics
    names = tuple(checks.choice("metrics", name, METRICS) for name in metrics)

    def declare(stage: _Stage) -> _Stage:
        capabilities = Capabilities(finds_k, weights, names, sparse, constrained)
        setattr(stage, "qframe_capabilities", capabilities)  # noqa: B010
        return stage

    return declare
