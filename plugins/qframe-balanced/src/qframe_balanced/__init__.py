"""k-means with minimum and maximum cluster sizes, as a qframe refiner."""

from collections.abc import Callable
from typing import Any

import numpy as np

import qframe
from qframe import Problem, Solution, checks, kernels
from qframe.typing import Floats
from qframe_balanced._assignment import Sizes, assign, usual_moves
from qframe_balanced._solver import Solver

__all__ = ["balanced"]

_MEMORY_LIMIT = 4 * 2**30
# The costs, their slacks, and a temporary of the same size.
_BYTES_PER_PAIR = 24
_SETTLED_SHARE = {"fast": 5e-3, "balanced": 1e-4, "best": 0.0}


@qframe.supports(weights=False, constrained=True)
def balanced(
    problem: Problem,
    centers: Floats,
    *,
    size_min: int | None = None,
    size_max: int | None = None,
    max_iter: int = 300,
) -> Solution:
    """k-means in which every cluster has from size_min to size_max rows.

    With neither given, the sizes differ by at most one.
    """
    n_rows, k = problem.shape[0], len(centers)
    sizes = _sizes(n_rows, k, size_min, size_max)
    max_iter = checks.integer("max_iter", max_iter)
    if (needed := _BYTES_PER_PAIR * n_rows * k) > _MEMORY_LIMIT:
        raise ValueError(
            f"{n_rows} rows by {k} clusters would need about {needed / 2**30:.1f} GiB of memory; "
            f"the limit is {_MEMORY_LIMIT >> 30} GiB"
        )
    with Solver() as solver:
        return _iterate(problem, centers, sizes, max_iter, solver)


def _iterate(
    problem: Problem, centers: Floats, sizes: Sizes, max_iter: int, solver: Solver
) -> Solution:
    n_rows, k = problem.shape[0], len(centers)
    assignment = assign(_costs(problem, centers), sizes, problem.rng, solver)
    labels, n_moved = assignment.labels, n_rows
    centers = kernels.means(problem, labels, centers)
    for n_iter in range(2, max_iter + 1):
        costs = _costs(problem, centers)
        # The last assignment is a good start only once the centres have nearly settled.
        is_close = n_moved < k * usual_moves(n_rows, k)
        assignment = assign(costs, sizes, problem.rng, solver, assignment if is_close else None)
        better = assignment.labels
        moved = np.flatnonzero(better != labels)
        n_moved = len(moved)
        # Tied rows could otherwise change places for ever.
        if np.sum(costs[moved, labels[moved]] - costs[moved, better[moved]]) <= 0:
            return Solution(centers, labels=labels, n_iter=n_iter)
        labels, centers = better, kernels.means(problem, better, centers)
        if n_moved <= _SETTLED_SHARE[problem.effort] * n_rows:
            return Solution(centers, labels=labels, n_iter=n_iter)
        problem.progress(n_iter / max_iter)
    return Solution(centers, labels=labels, n_iter=max_iter, converged=False)


def _costs(problem: Problem, centers: Floats) -> Floats:
    distances = kernels.distances(problem, centers)
    # A cosine distance is already half the squared distance between unit vectors.
    return distances if problem.metric == "cosine" else np.square(distances, out=distances)


def _sizes(n_rows: int, k: int, size_min: int | None, size_max: int | None) -> Sizes:
    if size_min is None and size_max is None:
        return Sizes(n_rows // k, -(-n_rows // k))
    least = 1 if size_min is None else max(1, checks.integer("size_min", size_min, least=0))
    most = (
        n_rows
        if size_max is None
        else min(n_rows, checks.integer("size_max", size_max, most=2**63))
    )
    if least * k > n_rows:
        raise ValueError(f"size_min={least} needs {least * k} rows for {k} clusters, not {n_rows}")
    if most * k < n_rows:
        raise ValueError(f"size_max={most} fits {most * k} rows in {k} clusters, not {n_rows}")
    return Sizes(least, most)


@qframe.hookimpl
def qframe_refiners() -> dict[str, Callable[..., Any]]:
    return {"balanced": balanced}
