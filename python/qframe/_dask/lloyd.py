"""Exact Lloyd iterations over all blocks, one pass each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qframe import _checks, kernels
from qframe._dask.passes import Passes
from qframe._dask.totals import Assign, FindStrays, Totals
from qframe._types import Floats, Indices


@dataclass(frozen=True)
class Stop:
    """When to stop, as for `qframe.kernels.lloyd`."""

    max_iter: int
    tol: float
    moved_share: float

    @classmethod
    def of(cls, effort: str, max_iter: int = 300, tol: float | None = None) -> "Stop":
        max_iter = _checks.integer("max_iter", max_iter)
        if tol is None:
            return cls(max_iter, 0.0, kernels._SETTLED_SHARE[effort])
        return cls(max_iter, _checks.real("tol", tol), 0.0)


@dataclass(frozen=True)
class State:
    """The centres so far. `totals` are theirs over all rows, if a pass has found them."""

    centers: Floats
    # The place of each centre among the starting ones.
    origins: Indices
    # The rows of the sample that the centres are.
    medoids: Indices | None = None
    totals: Totals | None = None
    n_iter: int = 0
    converged: bool = True

    def select(self, order: Indices) -> "State":
        """These centres in another order. Ties may then fall otherwise, so the totals go."""
        medoids = None if self.medoids is None else self.medoids[order]
        centers, origins = self.centers[order], self.origins[order]
        return replace(self, centers=centers, origins=origins, medoids=medoids, totals=None)


def by_size(sizes: Floats) -> Indices:
    return np.argsort(-sizes, kind="stable")


def lloyd(
    passes: Passes, state: State, stop: Stop, renumber: bool, report: Callable[[float], None]
) -> State:
    """Iterate from `state`.

    With `renumber` the centres are kept in order of size, which saves a pass at the end.
    """
    report(0.0)
    centers, origins = state.centers, state.origins
    totals = passes.make(Assign(centers, means=True, moments=stop.tol > 0))
    settled = 0.0 if totals.moments is None else stop.tol * totals.moments.variances.mean()
    n_iter, converged = 0, False
    while not converged and n_iter < stop.max_iter:
        n_iter += 1
        updated = _update(passes, centers, totals)
        if np.array_equal(updated, centers):
            converged = True
            break
        few_moved = totals.sizes.all() and totals.moved <= stop.moved_share * totals.sizes.sum()
        converged = bool(few_moved or np.square(updated - centers).sum() <= settled)
        order = by_size(totals.sizes) if renumber else np.arange(len(centers))
        previous, centers, origins = centers[order], updated[order], origins[order]
        goes_on = not converged and n_iter < stop.max_iter
        watched = previous if goes_on and stop.moved_share else None
        totals = passes.make(Assign(centers, means=goes_on, previous=watched))
        report(n_iter / stop.max_iter)
    report(1.0)
    return State(centers, origins, None, totals, state.n_iter + n_iter, converged)


def _update(passes: Passes, centers: Floats, totals: Totals) -> Floats:
    """Move each centre to its mean, after giving each empty cluster a far-off row."""
    assert totals.means is not None
    means, sizes = totals.means.copy(), totals.sizes.copy()
    if len(empty := np.flatnonzero(sizes == 0)):
        strays = passes.make(FindStrays(centers, len(empty)))
        taken = zip(empty, strays.points, strays.weights, strays.labels, strict=False)
        for cluster, point, weight, donor in taken:
            left = sizes[donor] - weight
            sizes[donor] = left if left > 1e-12 * totals.sizes[donor] else 0.0
            if sizes[donor]:
                means[donor] += (means[donor] - point) * (weight / left)
            means[cluster], sizes[cluster] = point, weight
    has_mean = sizes > 0
    if passes.space.metric == "cosine":
        lengths = np.linalg.norm(means, axis=1)
        has_mean &= lengths > 0
        means[has_mean] /= lengths[has_mean, None]
    return np.where(has_mean[:, None], means, centers)
