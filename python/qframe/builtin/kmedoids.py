"""The `kmedoids` refiner."""

from collections.abc import Callable
from typing import Any

from qframe import METRICS, Problem, Solution, _native, checks, hookimpl, supports
from qframe.typing import Floats


@supports(metrics=METRICS)
def kmedoids(
    problem: Problem, centers: Floats, *, max_iter: int = 300, kicks: int | None = None
) -> Solution:
    """Swap search for the rows that lie nearest to all others, under any metric.

    Parameters
    ----------
    max_iter : the most passes over all rows as candidates. Each pass may make many swaps.
    kicks : the most forced swaps to try as a way out of a local optimum. By default from 0 to 200,
        by effort and the number of rows.
    """
    max_iter = checks.integer("max_iter", max_iter)
    kicks = None if kicks is None else checks.integer("kicks", kicks, least=0)
    rows, found, n_iter, converged = _native.kmedoids(
        problem, centers, max_iter, kicks, problem.seed
    )
    return Solution(
        found.centers, n_iter=n_iter, converged=converged, medoid_indices=rows, partition=found
    )


@hookimpl
def qframe_refiners() -> dict[str, Callable[..., Any]]:
    return {"kmedoids": kmedoids}
