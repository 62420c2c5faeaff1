"""Better medoids than the sample holds.

In many dimensions few rows lie near the middle of a cluster, and a sample lacks most of those.
"""

from dataclasses import dataclass

import numpy as np

from qframe import _native, kernels
from qframe._contract import Problem
from qframe._dask.passes import Block, Passes
from qframe._dask.sample import Sample
from qframe._dask.state import State
from qframe._dask.totals import Assign, Totals
from qframe.typing import Floats, Indices, Labels

_CANDIDATES = 32


@dataclass(frozen=True)
class _Found:
    totals: Totals
    candidates: Sample
    labels: Labels
    gaps: Floats


def _nearest_of_each(labels: Labels, gaps: Floats) -> Indices:
    """For each label, the few entries with the smallest gaps."""
    order = np.lexsort((gaps, labels))
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return order[ranks < _CANDIDATES]


@dataclass(frozen=True)
class _FindCandidates:
    """Yields the totals of `centers`, and each cluster's rows nearest its entry of `middles`."""

    centers: Floats
    middles: Floats

    def visit(self, block: Block) -> _Found:
        partition = kernels.assign(block.problem, self.centers, squared=False)
        labels = partition.labels
        # Copied, because an array that came off the network need not be aligned.
        rows = _native.central_rows(block.problem, self.middles.copy(), labels, _CANDIDATES)
        offsets = kernels.take(block.problem, rows) - self.middles[labels[rows]]
        totals = Totals(partition.sizes, partition.errors)
        return _Found(totals, Sample.of(block, rows), labels[rows], np.square(offsets).sum(axis=1))

    def merge(self, values: list[_Found]) -> _Found:
        labels = np.concatenate([found.labels for found in values])
        gaps = np.concatenate([found.gaps for found in values])
        rows = _nearest_of_each(labels, gaps)
        candidates = Sample.join([found.candidates for found in values]).select(rows)
        totals = Totals.merge([found.totals for found in values])
        return _Found(totals, candidates, labels[rows], gaps[rows])


def polish(passes: Passes, sample: Problem, state: State) -> State:
    """Swap each medoid for the best central row of its cluster, if that lowers the full loss."""
    assert state.medoids is not None
    k, labels = len(state.centers), kernels.nearest(sample, state.centers)
    found = passes.make(
        _FindCandidates(state.centers, kernels.means(sample, labels, state.centers))
    )
    # The medoids come first, so that they stay unless a candidate is strictly better.
    pool = Sample.join([state.medoids, found.candidates])
    owners = np.concatenate([np.arange(k), found.labels])
    points = kernels.take(passes.space.problem(pool.rows, None)[0], np.arange(len(owners)))
    weights = np.ones(len(labels)) if sample.sample_weight is None else sample.sample_weight
    chosen = np.arange(k)
    for cluster in np.unique(labels):
        members, rivals = np.flatnonzero(labels == cluster), np.flatnonzero(owners == cluster)
        distances = kernels.distances(sample.with_rows(sample.X[members]), points[rivals])
        chosen[cluster] = rivals[(weights[members, None] * distances).sum(axis=0).argmin()]
    if (chosen >= k).any():
        totals = passes.make(Assign(points[chosen], squared=False))
        if totals.inertia < found.totals.inertia:
            return state.replace(centers=points[chosen], medoids=pool.select(chosen), totals=totals)
    return state.replace(totals=found.totals)
