"""The Canberra distance."""

import numpy as np

import qframe
from qframe.typing import Floats


def canberra(rows: Floats, points: Floats) -> Floats:
    """The sum of |a - b| / (|a| + |b|): relative differences, for counts and amounts."""
    total = np.zeros((len(rows), len(points)))
    for a, b in zip(rows.T[:, :, None], points.T, strict=True):
        # Two zeros differ by nothing, whatever they are divided by.
        total += np.abs(a - b) / np.maximum(np.abs(a) + np.abs(b), np.finfo(float).tiny)
    return total


class Canberra(qframe.Metric):
    def embed(self, problem: qframe.Problem) -> Floats:
        """Near values differ by about half their log ratio, and any other from zero by 1."""
        rows = problem.X.astype(np.float64)
        sizes = np.abs(rows)
        logs = np.log(sizes, out=np.zeros_like(sizes), where=sizes > 0)
        # A zero has no logarithm, so it is put at the mean of its column's, and its sign differs.
        mean = logs.sum(axis=0) / np.maximum(np.count_nonzero(sizes, axis=0), 1)
        return np.hstack([np.where(sizes > 0, logs - mean, 0) / 2, np.sign(rows)])


CANBERRA = Canberra(canberra, triangle_inequality=True, scalable=False)
