"""Lloyd's algorithm. Native code runs the loop; for rows in blocks, this makes its passes."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qframe import _native
from qframe._plugins.problem import Problem, ignore_progress
from qframe._plugins.solution import Solution, Totals
from qframe._util import checks
from qframe.kernels._reseeding import worst_rows
from qframe.kernels._rows import as_problem, assign, means, nearest, read_centers
from qframe.typing import Floats, Labels

# With no `tol`, Lloyd's algorithm stops when no more than this share of the rows changes cluster.
_SETTLED_SHARE = {"fast": 3e-3, "balanced": 1e-4, "best": 0.0}
# From the optimum of a sample, it can creep on for hundreds of passes and gain a few parts in
# 10,000 in all. With no `tol`, a step from there that promises less than this is not taken.
_MIN_GAIN = {"fast": 3e-4, "balanced": 1e-5, "best": 1e-7}


def lloyd(
    problem: Problem | ArrayLike,
    centers: ArrayLike,
    *,
    max_iter: int = 300,
    tol: float | None = None,
) -> Solution:
    """Run Lloyd's algorithm. A refiner can return the result as it is.

    `max_iter` and `tol` mean what they do in scikit-learn, and `tol=0` stops when no label changes.
    With no `tol`, it stops when at most 0.01% of the rows do (0.3% at effort "fast"; none at
    "best"), a rule that outliers and units cannot upset.
    """
    problem = as_problem(problem)
    start, max_iter = read_centers(problem, centers), checks.integer("max_iter", max_iter)
    max_shift = 0.0 if tol is None else checks.real("tol", tol)
    moved_share, min_gain = _SETTLED_SHARE[problem.effort] if tol is None else 0.0, 0.0
    if not problem.is_sample:
        found, n_iter, converged = _native.lloyd(problem, start, max_iter, max_shift, moved_share)
        return Solution(found.centers, n_iter=n_iter, converged=converged, partition=found)
    if problem.start_from_sample:
        sample = problem.without_blocks().replace(progress=ignore_progress)
        start = lloyd(sample, start, max_iter=max_iter, tol=tol).centers
        moved_share, min_gain = 0.0, _MIN_GAIN[problem.effort] if tol is None else 0.0
    passes = _Passes(problem, max_iter, max_shift > 0, moved_share > 0, min_gain)
    stop = (max_iter, max_shift, moved_share)
    n_iter, converged = _native.lloyd_over_blocks(problem, start, passes, *stop)
    totals = passes.last.totals
    return Solution(totals.centers.copy(), n_iter=n_iter, converged=converged, partition=totals)


class _Pass(NamedTuple):
    """What the rows add up to when each is given to its nearest centre."""

    totals: Totals
    # Zero for an empty cluster, and not put back on the sphere under the cosine metric.
    means: Floats
    # The weight that changed cluster, where that is known.
    moved: float
    # The count, the means and the variances of the unweighted rows, if they were asked for.
    moments: tuple[float, Floats, Floats] | None


@dataclass
class _Passes:
    """What `_native.lloyd_over_blocks` calls."""

    problem: Problem
    max_iter: int
    needs_variance: bool
    needs_moved: bool
    min_gain: float
    count: int = 0

    def totals(self, centers: Floats) -> tuple[Floats, Floats, Floats, float] | None:
        """The sizes, errors, means and moved weight; or None if the step is not worth a pass."""
        previous = self.last.totals if self.count else None
        if previous is not None and not self._is_worth(previous, centers):
            return None
        watched = previous.centers if previous is not None and self.needs_moved else None
        visit = partial(_visit, centers, watched, self.needs_variance and not self.count)
        self.last: _Pass = self.problem.reduce(visit, _merge)
        self.problem.progress(self.count / self.max_iter)
        self.count += 1
        return self.last.totals.sizes, self.last.totals.errors, self.last.means, self.last.moved

    def mean_variance(self) -> float:
        assert self.last.moments is not None
        return float(self.last.moments[2].mean())

    def worst_rows(self, count: int) -> tuple[Floats, Floats, Labels]:
        return worst_rows(self.problem, self.last.totals.centers, count)[:3]

    def _is_worth(self, totals: Totals, centers: Floats) -> bool:
        if np.array_equal(centers, totals.centers):
            return False
        # The first step is always taken, so that the centres are means of all rows.
        if self.count == 1 or totals.has_empty:
            return True
        # Unlike the fall of the whole inertia, each cluster's own is not swamped by an outlier's.
        gains = totals.sizes * np.square(centers - totals.centers).sum(axis=1)
        shares = np.divide(gains, totals.errors, out=np.zeros_like(gains), where=totals.errors > 0)
        return bool(np.average(shares, weights=totals.sizes) >= self.min_gain)


def _visit(centers: Floats, previous: Floats | None, with_moments: bool, block: Problem) -> _Pass:
    partition, weights = assign(block, centers), block.sample_weight
    labels, moved, moments = partition.labels, np.inf, None
    # Labelling the rows twice lets workers keep nothing, so that a lost worker loses nothing.
    if previous is not None:
        changed = labels != nearest(block, previous)
        moved = float(changed.sum() if weights is None else weights[changed].sum())
    if with_moments:
        moments = (len(labels), *_native.moments(Problem.of(block.X, n_threads=block.n_threads)))
    if block.distance.spherical:
        block = Problem.of(block.X, weights, n_threads=block.n_threads)
    own_means = means(block, labels, np.zeros_like(centers))
    return _Pass(Totals.merge([partition]), own_means, moved, moments)


def _merge(parts: list[_Pass]) -> _Pass:
    means, sizes = parts[0].means, parts[0].totals.sizes
    for part in parts[1:]:
        # Means merge without the loss of precision that sums of far-off rows would bring.
        sizes = sizes + part.totals.sizes
        share = np.divide(part.totals.sizes, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        means = means + share[:, None] * (part.means - means)
    moments = [part.moments for part in parts if part.moments is not None]
    totals, moved = Totals.merge([part.totals for part in parts]), sum(p.moved for p in parts)
    return _Pass(totals, means, moved, _native.merge_moments(moments) if moments else None)
