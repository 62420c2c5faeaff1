"""The `kmedoids` refiner."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qframe import Problem, Solution, _native, checks, hookimpl, kernels, supports
from qframe.typing import Floats, Indices, Labels

_CANDIDATES = 32


@supports(metrics=None, blocks=True)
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
    solution = Solution(found.centers, {}, {}, n_iter, converged, rows, partition=found)
    if problem.is_sample and problem.effort != "fast":
        return _beyond_the_sample(problem, solution, problem.positions(rows), found.labels)
    return solution


class _Candidates(NamedTuple):
    """Rows near the means of their clusters."""

    points: Floats
    positions: Indices
    labels: Labels
    gaps: Floats


def _beyond_the_sample(
    problem: Problem, solution: Solution, medoids: Indices, labels: Labels
) -> Solution:
    """Swap each medoid for the best central row of its cluster, if that lowers the full loss.

    In many dimensions few rows lie near the middle of a cluster, and a sample lacks most of those.
    """
    centers, k = solution.centers, len(medoids)
    means = kernels.means(problem, labels, centers)
    totals, found = problem.reduce(partial(_visit, centers, means), _merge)
    # The medoids come first, so that they stay unless a candidate is strictly better.
    points, owners = np.vstack([centers, found.points]), np.append(np.arange(k), found.labels)
    weights = np.ones(len(labels)) if problem.sample_weight is None else problem.sample_weight
    chosen = np.arange(k)
    for cluster in np.unique(labels):
        members, rivals = np.flatnonzero(labels == cluster), np.flatnonzero(owners == cluster)
        distances = kernels.distances(problem.with_rows(problem.X[members]), points[rivals])
        chosen[cluster] = rivals[(weights[members, None] * distances).sum(axis=0).argmin()]
    if (chosen >= k).any():
        swapped = kernels.totals(problem, points[chosen], squared=False)
        if swapped.inertia < totals.inertia:
            medoids = np.append(medoids, found.positions)[chosen]
            return solution.replace(
                centers=points[chosen], medoid_positions=medoids, partition=swapped
            )
    return solution.replace(partition=totals)


def _visit(centers: Floats, means: Floats, block: Problem) -> tuple[kernels.Totals, _Candidates]:
    partition = kernels.assign(block, centers, squared=False)
    labels = partition.labels
    # Copied, because an array that came off the network need not be aligned.
    rows = _native.central_rows(block, means.copy(), labels, _CANDIDATES)
    points, labels = kernels.take(block, rows), labels[rows]
    gaps = np.square(points - means[labels]).sum(axis=1)
    return kernels.Totals.merge([partition]), _Candidates(
        points, block.positions(rows), labels, gaps
    )


def _merge(parts: list[tuple[kernels.Totals, _Candidates]]) -> tuple[kernels.Totals, _Candidates]:
    totals, candidates = zip(*parts, strict=True)
    joined = _Candidates(*map(np.concatenate, zip(*candidates, strict=True)))
    order = np.lexsort((joined.gaps, joined.labels))
    ranks = np.arange(len(order)) - np.searchsorted(joined.labels[order], joined.labels[order])
    kept = order[ranks < _CANDIDATES]
    return kernels.Totals.merge(totals), _Candidates._make(values[kept] for values in joined)


@hookimpl
def qframe_refiners() -> dict[str, Callable[..., Any]]:
    return {"kmedoids": kmedoids}
