"""The far-off rows at which empty clusters are reseeded."""

from dataclasses import dataclass

import numpy as np

from qframe import _native, kernels
from qframe._dask.passes import Block
from qframe.typing import Floats, Labels


@dataclass(frozen=True)
class Strays:
    """Distinct rows that are not on their centres, the farthest first."""

    points: Floats
    weights: Floats
    labels: Labels


@dataclass(frozen=True)
class FindStrays:
    """Yields up to `count` strays."""

    centers: Floats
    count: int

    def visit(self, block: Block) -> Strays:
        partition = kernels.assign(block.problem, self.centers)
        rows = _native.worst_rows(block.problem, partition, self.count)
        points = kernels.take(block.problem, rows)
        return Strays(points, block.weights_of(rows), partition.labels[rows])

    def merge(self, values: list[Strays]) -> Strays:
        fields = zip(*(vars(strays).values() for strays in values), strict=True)
        points, weights, labels = map(np.concatenate, fields)
        rows = np.sort(np.unique(points, axis=0, return_index=True)[1])
        costs = np.square(points[rows] - self.centers[labels[rows]]).sum(axis=1)
        rows = rows[np.argsort(-costs, kind="stable")[: self.count]]
        return Strays(points[rows], weights[rows], labels[rows])
