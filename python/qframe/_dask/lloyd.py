"""Exact Lloyd iterations over all blocks, one pass each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qframe import kernels
from qframe._dask.passes import Passes
from qframe._dask.state import State, by_size
from qframe._dask.strays import FindStrays
from qframe._dask.totals import Assign, Totals
from qframe._util import checks
from qframe.typing import Floats

# From the optimum of the sample, Lloyd's algorithm can creep on for hundreds of passes and gain a
# few parts in 10,000 in all. With no `tol`, a step that promises less than this is not taken.
_LEAST_GAIN = {"fast": 3e-4, "balanced": 1e-5, "best": 1e-7}


@dataclass(frozen=True)
class Stop:
    """When to stop: as for `qframe.kernels.lloyd`, or else by the gain of a step."""

    max_iter: int
    tol: float = 0.0
    moved_share: float = 0.0
    least_gain: float = 0.0

    @classmethod
    def of(cls, effort: str, warm: bool, max_iter: int = 300, tol: float | None = None) -> "Stop":
        """The rule for these options. A `warm` start has converged on the sample."""
        max_iter = checks.integer("max_iter", max_iter)
        if tol is not None:
            return cls(max_iter, tol=checks.real("tol", tol))
        if warm:
            return cls(max_iter, least_gain=_LEAST_GAIN[effort])
        return cls(max_iter, moved_share=kernels.SETTLED_SHARE[effort])


def lloyd(
    passes: Passes, state: State, stop: Stop, renumber: bool, report: Callable[[float], None]
) -> State:
    """Iterate from `state`.

    With `renumber` the centres are kept in order of size, which saves a pass at the end.
    """
    centers, origins = state.centers, state.origins
    totals = passes.make(Assign(centers, means=True, moments=stop.tol > 0))
    settled = 0.0 if totals.moments is None else stop.tol * float(totals.moments.variances.mean())
    n_iter, converged = 0, False
    while not converged and n_iter < stop.max_iter:
        n_iter += 1
        updated = _update(passes, centers, totals)
        shifts, filled = np.square(updated - centers).sum(axis=1), totals.sizes.all()
        # The first step is always taken, so that the centres are means of all rows.
        if np.array_equal(updated, centers) or (
            n_iter > 1 and filled and _gain(totals, shifts) < stop.least_gain
        ):
            converged = True
            break
        few_moved = filled and totals.moved <= stop.moved_share * totals.sizes.sum()
        converged = bool(few_moved or shifts.sum() <= settled)
        order = by_size(totals.sizes) if renumber else np.arange(len(centers))
        previous, centers, origins = centers[order], updated[order], origins[order]
        goes_on = not converged and n_iter < stop.max_iter
        watched = previous if goes_on and stop.moved_share else None
        totals = passes.make(Assign(centers, means=goes_on, previous=watched))
        report(n_iter / stop.max_iter)
    return State(centers, origins, None, totals, state.n_iter + n_iter, converged)


def _gain(totals: Totals, shifts: Floats) -> float:
    """The share of its error that a cluster sheds by moving, averaged over the rows.

    Unlike the fall of the whole inertia, this is not swamped by the error of a far outlier.
    """
    gains, errors = totals.sizes * shifts, totals.errors
    shares = np.divide(gains, errors, out=np.zeros_like(gains), where=errors > 0)
    return float(np.average(shares, weights=totals.sizes))


def _update(passes: Passes, centers: Floats, totals: Totals) -> Floats:
    """Move each centre to its mean, after giving each empty cluster a far-off row."""
    assert totals.means is not None
    # Rounding in a mean must not move a centre off rows that all lie on it.
    means, sizes = np.where(totals.errors[:, None] > 0, totals.means, centers), totals.sizes.copy()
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
