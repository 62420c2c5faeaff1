"""The `auto` initializer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qframe import Problem, Solution, _native, hookimpl, kernels, supports

_RUNNERS_UP = 3
_SPARSE_SAMPLE = 10_000
_MAX_AXES = 128


@supports(finds_k=True, sparse=True)
def auto(problem: Problem) -> Solution:
    """Find k and near-optimal centres."""
    if problem.is_sparse:
        return _on_dense_sample(problem)
    if problem.n_clusters is not None:
        return Solution(kernels.search(problem, problem.k))
    centers, details = _native.find_clusters(problem, problem.seed)
    # A segmentation should have the least error. Clusters that stand apart are left where they
    # are, because the least error may lie in splitting a large one and dropping a small one.
    if details["basis"] == "silhouette":
        centers = kernels.search(problem, len(centers), start=centers)
    candidates, scores = details["candidates"], details["scores"]
    best, *others = np.argsort(-scores, kind="stable")
    details["runners_up"] = candidates[others[:_RUNNERS_UP]].tolist()
    details["margin"] = float(scores[best] - scores[others[0]]) if others else 0.0
    return Solution(centers, details)


def _on_dense_sample(problem: Problem) -> Solution:
    """Cluster dense coordinates of a coreset of sparse rows, and take the means of the clusters."""
    k, sample = problem.n_clusters, problem
    size = max(_SPARSE_SAMPLE, 40 * (k or 0))
    if problem.shape[0] > size:
        weights, rows = _native.coreset_rows(problem, size, _seed(problem))
        # Summed weights can pass the range that a problem accepts.
        weights = np.maximum(weights / weights.max(), np.finfo(float).tiny)
        sample = problem.with_rows(problem.dataset.values[rows], weights)
        k = k and len(kernels.distinct_rows(sample, k))
    dense = _dense_coordinates(sample, min(_MAX_AXES, 16 + (k or 48))).replace(n_clusters=k)
    found = auto(dense)
    labels = kernels.nearest(dense, found.centers)
    # Lloyd's algorithm will move any centre that the sample left without rows.
    spare = kernels.draw_rows(problem, problem.n_clusters or np.shape(found.centers)[0])
    return Solution(kernels.means(sample, labels, kernels.take(problem, spare)), found.details)


def _dense_coordinates(problem: Problem, n_axes: int) -> Problem:
    """Sparse rows on the columns that they use or, if those are many, on principal axes."""
    rows: Any = problem.dataset.values
    if rows.shape[1] > _MAX_AXES:
        used = np.zeros(rows.shape[1], bool)
        used[0] = used[rows.indices] = True
        if np.count_nonzero(used) > _MAX_AXES:
            points = _native.principal_coordinates(problem, n_axes, _seed(problem))
            return problem.with_rows(points, problem.sample_weight, "euclidean")
        rows = rows[:, np.flatnonzero(used)]
    return problem.with_rows(rows.toarray(), problem.sample_weight)


def _seed(problem: Problem) -> int:
    """A new seed for each step, so that no two share random numbers."""
    return int(problem.rng.bit_generator.random_raw())


@hookimpl
def qframe_initializers() -> dict[str, Callable[..., Any]]:
    return {"auto": auto}
