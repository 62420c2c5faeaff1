"""The `kmeans` refiner."""

from collections.abc import Callable
from typing import Any

from qframe import Problem, Solution, hookimpl, kernels, supports
from qframe.typing import Floats


@supports(sparse=True, blocks=True)
def kmeans(
    problem: Problem, centers: Floats, *, max_iter: int = 300, tol: float | None = None
) -> Solution:
    """Exact Lloyd iterations."""
    return kernels.lloyd(problem, centers, max_iter=max_iter, tol=tol)


@hookimpl
def qframe_refiners() -> dict[str, Callable[..., Any]]:
    return {"kmeans": kmeans}
