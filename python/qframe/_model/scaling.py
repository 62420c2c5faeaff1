"""Each column's mean and scale, which a few extreme values must not set."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qframe import _native
from qframe._data import arrays
from qframe._plugins.problem import Problem, Reduce
from qframe.typing import Floats, Rows

# Enough that the quartiles of these rows lie among the inliers, which have 95% of the weight.
_SAMPLE_ROWS = 96


@dataclass(frozen=True, eq=False)
class Scaling:
    """The change of units `(x - shift) / scale`."""

    shift: Floats
    scale: Floats

    @classmethod
    def fit(cls, reduce: Reduce) -> Scaling:
        """From one pass over the rows, and another if a column may have extreme values."""
        columns = reduce(_Columns.of, _Columns.merge)
        # Refuses a spread too small to square, which would pass for constant columns.
        _native.distinct_rows(Problem.of(np.array([columns.min, columns.max])), 2)
        means, variances = columns.inlier_moments(reduce)
        spread = np.sqrt(variances)
        # Rounding alone must not blow a constant column up into a signal.
        constant = spread <= 2 * np.finfo(float).eps * np.abs(means)
        return cls(means, np.where(constant, 1.0, spread))

    def apply(self, rows: Rows, n_threads: int) -> Rows:
        scaled = arrays.allocate((len(rows), rows.shape[1]), np.float64, like=rows)
        _native.rescale(Problem.of(rows, n_threads=n_threads), self.shift, self.scale, scaled)
        return scaled


def inlier_moments(problem: Problem) -> tuple[Floats, Floats]:
    """The weighted mean and variance of each dense column, without its extreme values."""
    return _Columns.of(problem).inlier_moments(problem.reduce)


class _Columns(NamedTuple):
    """The moments and the ends of each column, and a few rows spread evenly over the weight."""

    moments: tuple[float, Floats, Floats]
    min: Floats
    max: Floats
    sample: Floats

    @staticmethod
    def of(block: Problem) -> _Columns:
        weights = block.sample_weight
        weight = float(block.shape[0] if weights is None else weights.sum())
        ends = _native.extremes(block.X, block.n_threads)
        sample = _native.systematic_sample(block, _SAMPLE_ROWS)
        return _Columns((weight, *_native.moments(block)), *ends, sample)

    @staticmethod
    def merge(parts: list[_Columns]) -> _Columns:
        moments, lows, highs, samples = zip(*parts, strict=True)
        whole = _native.merge_moments(list(moments))
        weights = np.repeat([weight / whole[0] for weight, _, _ in moments], _SAMPLE_ROWS)
        sample = _native.systematic_sample(Problem.of(np.vstack(samples), weights), _SAMPLE_ROWS)
        return _Columns(whole, np.min(lows, axis=0), np.max(highs, axis=0), sample)

    def inlier_moments(self, reduce: Reduce) -> tuple[Floats, Floats]:
        step, means, variances = _SAMPLE_ROWS // 4, self.moments[1].copy(), self.moments[2].copy()
        low, median, high = np.sort(self.sample, axis=0)[step::step]
        reach = np.maximum(self.max - median, median - self.min)
        suspects = np.flatnonzero(reach > (_native.EXTREME_GAP - 1) / 2 * (high - low))
        if pivots := [(int(column), float(median[column])) for column in suspects]:
            bins = reduce(partial(_native.log_bins, pivots=pivots), _merge_bins)
            for column, mean, variance in _native.inlier_moments(bins):
                means[column], variances[column] = mean, variance
        return means, variances


def _merge_bins(parts: list[list[Any]]) -> list[Any]:
    return _native.merge_bins([entry for bins in parts for entry in bins])
