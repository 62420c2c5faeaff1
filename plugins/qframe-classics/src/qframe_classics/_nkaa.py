"""The NKAA start."""

import numpy as np

from qframe import Problem, checks
from qframe.typing import Floats
from qframe_classics._sample import Mask, Sample, exactly

_BLOCK = 256


def nkaa(problem: Problem, *, share: float = 0.75) -> Floats:
    """NKAA: grow k groups, each from the closest pair of rows left, and take their means.

    A group grows by its nearest row until it holds `share` of a k-th of the weight.
    """
    share = checks.real("share", share, positive=True, most=1)
    sample = Sample(problem)
    k = min(problem.k, len(sample))
    quota = share * sample.weights.sum() / k
    free = np.ones(len(sample), bool)
    neighbours = _Neighbours(sample)
    means = []
    for done in range(1, k + 1):
        # Every later group needs a row.
        most = int(free.sum()) - (k - done)
        members = _grow(sample, neighbours.closest(free), free, quota, most)
        means.append(sample.mean(members))
        free &= ~members
        problem.progress(done / k)
    return exactly(problem.k, means)


class _Neighbours:
    """Each point's nearest free neighbour, looked for again only once that one is taken."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._nearest = np.full(len(sample), -1)
        self._gaps = np.zeros(len(sample))

    def closest(self, free: Mask) -> int:
        """One point of the closest free pair."""
        stale = np.flatnonzero(free & ((self._nearest < 0) | ~free[self._nearest]))
        for start in range(0, len(stale), _BLOCK):
            block = stale[start : start + _BLOCK]
            distances = np.where(free, self._sample.distances(block), np.inf)
            distances[np.arange(len(block)), block] = np.inf
            self._nearest[block] = distances.argmin(axis=1)
            self._gaps[block] = distances.min(axis=1)
        return int(np.flatnonzero(free)[self._gaps[free].argmin()])


def _grow(sample: Sample, point: int, free: Mask, quota: float, most: int) -> Mask:
    members = np.zeros(len(sample), bool)
    gaps = np.full(len(sample), np.inf)
    for _ in range(most):
        members[point] = True
        quota -= sample.weights[point]
        if quota <= 0:
            break
        np.minimum(gaps, sample.distances([point])[0], out=gaps)
        point = int(np.where(free & ~members, gaps, np.inf).argmin())
    return members
