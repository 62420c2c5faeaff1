"""Distances that the caller worked out: from each row to each training row."""

import math
from typing import Any

import numpy as np

from qframe import _native
from qframe._data.metrics.base import Metric
from qframe._util.errors import InputError
from qframe.typing import Floats, Rows

_MIN_LANDMARKS, _MAX_LANDMARKS = 24, 128
_MAX_AXES = 64
# A distance is usually a difference of float32 products, whose rounding follows the size of the
# products: about 1 for `1 - cosine`, however small the distance is. The root of such a difference
# is good to about three digits.
_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING = 1e-5, 1e-3
# Whatever the scale, more than this share of the largest distance is no rounding.
_MAX_ROUNDING = 1e-2


class Precomputed(Metric):
    pairwise = True

    def embed(self, problem: Any) -> Floats:
        """Classical multidimensional scaling from a few landmarks."""
        count = min(max(2 * math.isqrt(problem.shape[0]), _MIN_LANDMARKS), _MAX_LANDMARKS)
        landmarks = _native.landmarks(problem, max(count, problem.n_clusters or 0), problem.seed)
        among = np.square(problem.X[np.ix_(landmarks, landmarks)], dtype=float)
        among = (among + among.T) / 2
        means = among.mean(axis=0)
        values, vectors = np.linalg.eigh((means + means[:, None] - means.mean() - among) / 2)
        if values[-1] <= 0:
            return np.array(problem.X[:, :1], float)
        # Negative eigenvalues measure how un-Euclidean the distances are. Smaller axes are noise.
        noise = max(-values[0], 0) * 2 + values[-1] * 1e-14
        kept = min(max(np.count_nonzero(values > noise), 1), _MAX_AXES)
        axes = vectors.T[::-1][:kept] / (2 * np.sqrt(values[::-1][:kept, None]))
        return _native.triangulate(problem, landmarks, means.tolist(), np.ascontiguousarray(axes))

    def check_rows(self, rows: Rows, n_threads: int, *, fitting: bool) -> None:
        if fitting and rows.shape[0] != rows.shape[1]:
            message = "a precomputed distance matrix must be square, but {X} is {shape}"
            raise InputError.of(message, shape=rows.shape)
        lows, highs = _native.extremes(rows, n_threads)
        low, diagonal = lows.min(), rows.diagonal().max() if fitting else 0
        if low >= 0 and diagonal <= 0:
            return
        slack = max(_ABSOLUTE_ROUNDING, _RELATIVE_ROUNDING * float(np.median(np.abs(rows[0]))))
        slack = min(slack, _MAX_ROUNDING * highs.max())
        if low < -slack:
            row, column = divmod(int(rows.argmin()), rows.shape[1])
            rule = "precomputed distances cannot be negative"
        elif diagonal > slack:
            row = column = int(rows.diagonal().argmax())
            rule = (
                "a precomputed matrix must hold distances, not similarities, "
                "so its diagonal must be zero"
            )
        else:
            return
        message = "{X} holds {value} at {row}, column {column}; {rule}"
        raise InputError.of(message, value=rows[row, column], row=row, column=column, rule=rule)

    def pair_cost(self, n_columns: int) -> int:
        return 16


PRECOMPUTED = Precomputed(None, name="precomputed", scalable=False)
