"""A weighted sample, for the methods that are too slow to run on every row."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qframe import Problem, kernels
from qframe.typing import Floats

Mask: TypeAlias = NDArray[np.bool_]

_LEAST_POINTS = 2000
_POINTS_PER_CLUSTER = 8


class Sample:
    """All the rows of a small problem, or rows that stand for a large one."""

    def __init__(self, problem: Problem) -> None:
        size = max(_LEAST_POINTS, _POINTS_PER_CLUSTER * problem.k)
        self.points, self.weights, _ = kernels.summarize(problem, size)
        self._problem = problem.with_rows(self.points, metric="euclidean")

    def __len__(self) -> int:
        return len(self.points)

    def distances(self, indices: ArrayLike) -> Floats:
        """The distances from the given points to every point, shape (len(indices), m)."""
        return kernels.distances(self._problem, self.points[np.asarray(indices)]).T

    def mean(self, members: Mask) -> Floats:
        return np.asarray(np.average(self.points[members], axis=0, weights=self.weights[members]))


def exactly(k: int, centers: list[Floats]) -> Floats:
    """The first `k` centres. If there are too few they repeat, and the host reseeds the repeats."""
    return np.resize(centers, (k, len(centers[0])))
