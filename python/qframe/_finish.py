"""Turns the last stage's centres into a clustering that keeps the promises of `Result`."""

from dataclasses import dataclass, replace

import numpy as np

from qframe import _metrics, _native
from qframe._contract import MEAN_METRICS, Problem
from qframe._stage import Outcome
from qframe._util.errors import warn
from qframe.typing import Floats, Indices, Labels


@dataclass(slots=True)
class Clustering:
    centers: Floats
    labels: Labels
    sizes: Floats
    inertia: float
    medoids: Indices | None
    # The place of each centre among the stage's, or None if they are in the same order.
    origins: Indices | None


def finish(problem: Problem, outcome: Outcome, *, renumber: bool, reseed: bool) -> Clustering:
    """Label the rows, see to empty clusters if `reseed`, and sort by size if `renumber`."""
    medoids = outcome.medoids
    squared = medoids is None and problem.metric in MEAN_METRICS
    if medoids is not None and problem.metric == "precomputed":
        outcome = replace(outcome, centers=_metrics.as_centers(problem.X, medoids), partition=None)
    if outcome.labels is not None:
        return _finish_constrained(problem, outcome, outcome.labels, squared, renumber)
    partition = outcome.partition
    if partition is None or partition.squared != squared:
        partition = _native.assign(problem, outcome.centers, squared)
    origins = None
    if reseed and partition.has_empty and medoids is None:
        partition = _native.fill_empty(problem, partition)
    if renumber:
        partition, origins = _native.sort_by_size(problem, partition)
    if reseed and partition.has_empty:
        used = np.flatnonzero(partition.sizes)
        warn(f"only {len(used)} of the {len(outcome.centers)} centres have rows and are kept")
        origins = used if origins is None else origins[used]
        partition = _native.assign(problem, partition.centers[used], squared)
    if medoids is not None and origins is not None:
        medoids = medoids[origins]
    totals = (partition.sizes, partition.inertia)
    return Clustering(partition.centers, partition.labels, *totals, medoids, origins)


def _finish_constrained(
    problem: Problem, outcome: Outcome, labels: Labels, squared: bool, renumber: bool
) -> Clustering:
    sizes, errors = _native.measure(problem, outcome.centers, labels, squared)
    order = np.argsort(-sizes, kind="stable") if renumber else np.arange(len(sizes))
    labels = np.argsort(order).astype(np.int32)[labels]
    medoids = None if outcome.medoids is None else outcome.medoids[order]
    return Clustering(
        outcome.centers[order], labels, sizes[order], float(errors.sum()), medoids, order
    )
