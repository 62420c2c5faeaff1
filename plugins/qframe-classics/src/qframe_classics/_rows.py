"""The starts that pick rows by their distance from single points."""

import numpy as np

from qframe import Problem, checks, kernels
from qframe.typing import Floats


def max_min(problem: Problem) -> Floats:
    """Max-min: from a random row, keep adding the row farthest from the centres so far."""
    rows = list(kernels.draw_rows(problem, 1))
    gaps = np.full(problem.shape[0], np.inf)
    while len(rows) < problem.k:
        latest = kernels.take(problem, rows[-1:])
        np.minimum(gaps, kernels.distances(problem, latest)[:, 0], out=gaps)
        rows.append(gaps.argmax())
        problem.progress(len(rows) / problem.k)
    return kernels.take(problem, rows)


def sg(problem: Problem, *, origin: str = "corner") -> Floats:
    """SG: sort the rows by distance from an origin, and take the middle of each of k equal runs.

    `origin` is "corner", the least value of each column, or "zero", as in the paper. Zero
    cannot tell a row from its negative, and makes the start depend on where the data lies.
    """
    checks.choice("origin", origin, ("corner", "zero"))
    point = problem.X.min(axis=0) if origin == "corner" else np.zeros(problem.shape[1])
    plain = problem.with_rows(problem.X, metric="euclidean")
    order = np.argsort(kernels.distances(plain, [point])[:, 0], kind="stable")
    weights = problem.sample_weight
    reached = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    middles = (np.arange(problem.k) + 0.5) * reached[-1] / problem.k
    return kernels.take(problem, order[np.searchsorted(reached, middles)])
