"""The `auto` initializer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qframe import Problem, Solution, _native, hookimpl, kernels, supports
from qframe.typing import Floats

_RUNNERS_UP = 3
_SPARSE_SAMPLE = 10_000
_MOST_AXES = 128
_POWER_STEPS = 4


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
    """Cluster a few dense coordinates of some sparse rows, and take the means of the clusters."""
    (n_rows, n_columns), k, weights = problem.shape, problem.n_clusters, problem.sample_weight
    size = max(_SPARSE_SAMPLE, 40 * (k or 0))
    sample = problem
    if n_rows > size:
        # A row's weight is spent on its chance of being drawn.
        chances = None if weights is None else weights / weights.sum()
        rows, counts = np.unique(problem.rng.choice(n_rows, size, p=chances), return_counts=True)
        weights = counts.astype(float)
        sample = problem.with_rows(problem.dataset.values[rows], weights)
        k = k and len(kernels.distinct_rows(sample, k))
    if n_columns <= _MOST_AXES:
        points, metric = kernels.take(sample, np.arange(sample.shape[0])), problem.metric
    else:
        axes = min(_MOST_AXES, 16 + (k or 48))
        points, metric = _principal_coordinates(sample.X, axes, problem.rng), "euclidean"
    dense = problem.with_rows(points, weights, metric).replace(n_clusters=k)
    found = auto(dense)
    labels = kernels.nearest(dense, found.centers)
    # Lloyd's algorithm will move any centre that the sample left without rows.
    spare = kernels.draw_rows(problem, problem.n_clusters or np.shape(found.centers)[0])
    return Solution(kernels.means(sample, labels, kernels.take(problem, spare)), found.details)


def _principal_coordinates(rows: Any, count: int, rng: np.random.Generator) -> Floats:
    """The rows on their `count` leading principal axes, by randomized subspace iteration."""
    rows = rows.astype(np.float64)
    rows.data /= np.abs(rows.data).max(initial=np.finfo(float).tiny)

    def times_gram(basis: Floats) -> Floats:
        # Centring the factors instead of the rows keeps the rows sparse.
        product: Floats = rows @ (rows.T @ (basis - basis.mean(axis=0)))
        product -= product.mean(axis=0)
        return product

    basis = rng.standard_normal((rows.shape[0], min(count, *rows.shape)))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(times_gram(basis))[0]
    variances, rotation = np.linalg.eigh(basis.T @ times_gram(basis))
    coordinates: Floats = basis @ rotation * np.sqrt(np.maximum(variances, 0))
    return coordinates


@hookimpl
def qframe_initializers() -> dict[str, Callable[..., Any]]:
    return {"auto": auto}
