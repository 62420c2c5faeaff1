"""Each column's mean and scale, which a few far cells must not set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from qframe import _input, _native
from qframe._contract import Problem
from qframe.typing import Floats, Pivots, Rows, Shells

# Enough that the quartiles of these rows lie in the bulk, which has 95% of the weight.
PROBE_ROWS = 96


@dataclass(frozen=True)
class Outline:
    """The ends of each column, and a few rows spread evenly over the weight."""

    least: Floats
    greatest: Floats
    probe: Floats

    @classmethod
    def of(cls, problem: Problem) -> Outline:
        ends = _native.extremes(problem.X, problem.n_threads)
        return cls(*ends, _native.probe_rows(problem, PROBE_ROWS))

    def suspects(self) -> Pivots:
        """The columns that reach far enough to have far cells, each with a value in its bulk."""
        step = PROBE_ROWS // 4
        low, middle, high = np.sort(self.probe, axis=0)[step::step]
        farthest = np.maximum(self.greatest - middle, middle - self.least)
        columns = np.flatnonzero(farthest > (_native.FAR_CELL_GAP - 1) / 2 * (high - low))
        return [(int(column), float(middle[column])) for column in columns]


def bulk_moments(problem: Problem) -> tuple[Floats, Floats]:
    """The weighted mean and variance of each dense column, without its far cells."""
    means, variances = _native.moments(problem)
    return without_far_cells(
        means, variances, Outline.of(problem), partial(_native.shells, problem)
    )


def without_far_cells(
    means: Floats, variances: Floats, outline: Outline, shells: Callable[[Pivots], Shells]
) -> tuple[Floats, Floats]:
    """From the moments of all cells. `shells` reads the rows again, if that is needed."""
    if pivots := outline.suspects():
        means, variances = means.copy(), variances.copy()
        for column, mean, variance in _native.bulks(shells(pivots)):
            means[column], variances[column] = mean, variance
    return means, variances


@dataclass(frozen=True, eq=False)
class Scaling:
    """The change of units `(x - shift) / scale`."""

    shift: Floats
    scale: Floats

    @classmethod
    def from_moments(cls, means: Floats, variances: Floats) -> Scaling:
        spread = np.sqrt(variances)
        # Rounding alone must not blow a constant column up into a signal.
        constant = spread <= 2 * np.finfo(float).eps * np.abs(means)
        return cls(means, np.where(constant, 1.0, spread))

    def apply(self, rows: Rows, n_threads: int) -> Rows:
        problem = Problem(_native.Dataset(rows, None, False, n_threads), n_threads=n_threads)
        scaled = _input.allocate(problem.shape, np.float64, like=rows)
        _native.rescale(problem, self.shift, self.scale, scaled)
        return scaled

    def place(self, points: Rows) -> Floats:
        """`apply` for a few points, such as centres, which it leaves unchecked."""
        return (points - self.shift) / self.scale

    def undo(self, points: Floats) -> Floats:
        return points * self.scale + self.shift
