"""The rows at which empty clusters are reseeded."""

from functools import partial
from typing import NamedTuple

import numpy as np

from qframe import _native
from qframe._plugins.problem import Problem
from qframe.kernels._rows import assign, take
from qframe.typing import Floats, Indices, Labels


class WorstRows(NamedTuple):
    """Distinct rows that are not on their centres, the farthest first."""

    points: Floats
    weights: Floats
    labels: Labels
    positions: Indices
    distances: Floats


def worst_rows(problem: Problem, centers: Floats, count: int) -> WorstRows:
    """Up to `count` of them, from all blocks."""
    worst: WorstRows = problem.reduce(partial(_visit, centers, count), partial(_merge, count))
    return worst


def _visit(centers: Floats, count: int, block: Problem) -> WorstRows:
    partition, weights = assign(block, centers), block.sample_weight
    rows = _native.worst_rows(block, partition, count)
    points, labels = take(block, rows), partition.labels[rows]
    distances = np.empty(0)
    if len(rows):
        # Each row is measured as a cluster of its own, around the centre that it belongs to.
        own = np.arange(len(rows), dtype=np.int32)
        distances = _native.spreads(block.with_rows(points), centers[labels], own)[0]
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    return WorstRows(points, weights, labels, block.positions(rows), distances)


def _merge(count: int, parts: list[WorstRows]) -> WorstRows:
    joined = WorstRows(*map(np.concatenate, zip(*parts, strict=True)))
    rows = np.sort(np.unique(joined.points, axis=0, return_index=True)[1])
    rows = rows[np.argsort(-joined.distances[rows], kind="stable")[:count]]
    return WorstRows._make(values[rows] for values in joined)
