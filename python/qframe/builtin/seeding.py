"""The `k-means++` and `random` initializers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qframe import Problem, hookimpl, kernels, supports
from qframe.typing import Floats


@supports(sparse=True)
def kmeans_plusplus(problem: Problem, *, trials: int | None = None) -> Floats:
    """Greedy k-means++: rows that are far from the centres so far."""
    rows = kernels.kmeans_plusplus(problem, problem.k, trials=trials)
    return kernels.take(problem, rows if len(rows) == problem.k else np.resize(rows, problem.k))


@supports(sparse=True)
def random_rows(problem: Problem) -> Floats:
    """Rows drawn at random."""
    return kernels.take(problem, kernels.draw_rows(problem, problem.k))


@hookimpl
def qframe_initializers() -> dict[str, Callable[..., Any]]:
    return {"k-means++": kmeans_plusplus, "random": random_rows}
