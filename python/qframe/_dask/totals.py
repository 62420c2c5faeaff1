"""Statistics of all rows, put together from those of the blocks."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from qframe import _native, kernels
from qframe._contract import Problem
from qframe._dask.passes import Block
from qframe._types import Floats, Labels

_CHUNK_VALUES = 1 << 18


@dataclass(frozen=True)
class Moments:
    """The mean and variance of each column, over rows of this total weight."""

    weight: float
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, problem: Problem) -> "Moments":
        weights = problem.sample_weight
        weight = problem.shape[0] if weights is None else weights.sum()
        return cls(float(weight), *_native.moments(problem))

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        own, share, gap = self.weight / weight, other.weight / weight, other.means - self.means
        variances = own * self.variances + share * other.variances + own * share * gap**2
        return Moments(weight, self.means + share * gap, variances)


class Measure:
    """Yields the weighted moments."""

    def visit(self, block: Block) -> Moments:
        return Moments.of(block.problem)

    def merge(self, values: list[Moments]) -> Moments:
        return reduce(Moments.__add__, values)


@dataclass(frozen=True)
class Totals:
    """What the rows add up to when each is given to its nearest centre."""

    sizes: Floats
    inertia: float
    # Zero for an empty cluster, and not put back on the sphere under the cosine metric.
    means: Floats | None
    moved: float
    moments: Moments | None

    def __add__(self, other: "Totals") -> "Totals":
        sizes, means, moments = self.sizes + other.sizes, None, None
        if self.means is not None and other.means is not None:
            # Means merge without the loss of precision that sums of far-off rows would bring.
            share = np.divide(other.sizes, sizes, out=np.zeros_like(sizes), where=sizes > 0)
            means = self.means + share[:, None] * (other.means - self.means)
        if self.moments is not None and other.moments is not None:
            moments = self.moments + other.moments
        return Totals(sizes, self.inertia + other.inertia, means, self.moved + other.moved, moments)


@dataclass(frozen=True)
class Assign:
    """Yields the totals of `centers`, with the parts that are asked for.

    With `previous` centres it finds the weight that changed cluster. Labelling the rows a second
    time costs less than it seems: workers keep nothing between passes, so a lost one loses nothing.
    """

    centers: Floats
    squared: bool = True
    means: bool = False
    previous: Floats | None = None
    moments: bool = False

    def visit(self, block: Block) -> Totals:
        problem, weights = block.problem, block.problem.sample_weight
        partition = kernels.assign(problem, self.centers, squared=self.squared)
        labels, means, moved, moments = partition.labels, None, np.inf, None
        if self.means:
            flat = _flat(problem, weights) if problem.metric == "cosine" else problem
            means = kernels.means(flat, labels, np.zeros_like(self.centers))
        if self.previous is not None:
            changed = labels != kernels.nearest(problem, self.previous)
            moved = np.count_nonzero(changed) if weights is None else weights[changed].sum()
        if self.moments:
            moments = Moments.of(_flat(problem, None))
        return Totals(partition.sizes, partition.inertia, means, float(moved), moments)

    def merge(self, values: list[Totals]) -> Totals:
        return reduce(Totals.__add__, values)


def _flat(problem: Problem, weights: Floats | None) -> Problem:
    """The rows of `problem` as plain Euclidean points."""
    dataset = _native.Dataset(problem.X, weights, False, problem.n_threads)
    return problem.replace(dataset=dataset, metric="euclidean")


@dataclass(frozen=True)
class Strays:
    """Distinct rows that are not on their centres, the farthest first."""

    points: Floats
    costs: Floats
    weights: Floats
    labels: Labels


@dataclass(frozen=True)
class FindStrays:
    """Yields up to `count` rows at which to reseed empty clusters."""

    centers: Floats
    count: int

    def visit(self, block: Block) -> Strays:
        problem, (n_rows, n_columns) = block.problem, block.problem.shape
        labels, weights = kernels.nearest(problem, self.centers), problem.sample_weight
        step, found = max(1, _CHUNK_VALUES // n_columns), []
        for start in range(0, n_rows, step):
            rows = np.arange(start, min(start + step, n_rows))
            points = kernels.take(problem, rows)
            costs = np.square(points - self.centers[labels[rows]]).sum(axis=1)
            own = np.ones(len(rows)) if weights is None else weights[rows]
            found = [self.merge([*found, Strays(points, costs, own, labels[rows])])]
        return found[0]

    def merge(self, values: list[Strays]) -> Strays:
        columns = zip(*(vars(strays).values() for strays in values), strict=True)
        points, costs, weights, labels = map(np.concatenate, columns)
        left, chosen = costs.copy(), list[int]()
        while len(chosen) < self.count and left.any():
            row = int(left.argmax())
            chosen.append(row)
            tied = np.flatnonzero(left == left[row])
            left[tied[(points[tied] == points[row]).all(axis=1)]] = 0
        return Strays(points[chosen], costs[chosen], weights[chosen], labels[chosen])
