"""Statistics of all rows, put together from those of the blocks."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from qframe import _native, kernels
from qframe._contract import Problem
from qframe._dask.passes import Block
from qframe.typing import Floats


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


@dataclass(frozen=True)
class Totals:
    """What the rows add up to when each is given to its nearest centre."""

    sizes: Floats
    errors: Floats
    # Zero for an empty cluster, and not put back on the sphere under the cosine metric.
    means: Floats | None = None
    # The weight that changed cluster, where that is known.
    moved: float = np.inf
    moments: Moments | None = None

    @property
    def inertia(self) -> float:
        return float(self.errors.sum())

    @staticmethod
    def merge(values: list["Totals"]) -> "Totals":
        return reduce(Totals.__add__, values)

    def __add__(self, other: "Totals") -> "Totals":
        sizes, means, moments = self.sizes + other.sizes, None, None
        if self.means is not None and other.means is not None:
            # Means merge without the loss of precision that sums of far-off rows would bring.
            share = np.divide(other.sizes, sizes, out=np.zeros_like(sizes), where=sizes > 0)
            means = self.means + share[:, None] * (other.means - self.means)
        if self.moments is not None and other.moments is not None:
            moments = self.moments + other.moments
        return Totals(sizes, self.errors + other.errors, means, self.moved + other.moved, moments)


@dataclass(frozen=True)
class Assign:
    """Yields the totals of `centers`, with the parts that are asked for.

    With `previous` centres it finds the weight that changed cluster. That labels the rows twice,
    but lets workers keep nothing between passes, so that a lost worker loses nothing.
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
            moved = float(changed.sum() if weights is None else weights[changed].sum())
        if self.moments:
            moments = Moments.of(_flat(problem, None))
        return Totals(partition.sizes, partition.errors, means, moved, moments)

    def merge(self, values: list[Totals]) -> Totals:
        return Totals.merge(values)


def _flat(problem: Problem, weights: Floats | None) -> Problem:
    """The rows of `problem` as plain Euclidean points."""
    dataset = _native.Dataset(problem.X, weights, False, problem.n_threads)
    return problem.replace(dataset=dataset, metric="euclidean")
