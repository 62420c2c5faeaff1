"""The fast loops, for plugins.

Each function takes a `Problem` and follows its weights, metric, threads and progress. A plain
array is accepted too, as unweighted Euclidean rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qframe import _input, _native
from qframe._contract import MEAN_METRICS, Problem, Solution
from qframe._native import SIMD, Partition
from qframe._util import checks
from qframe.typing import Floats, Indices, Labels

__all__ = [
    "SIMD",
    "Partition",
    "Sample",
    "assign",
    "distances",
    "distinct_rows",
    "draw_rows",
    "kmeans_plusplus",
    "lloyd",
    "means",
    "nearest",
    "search",
    "summarize",
    "take",
]

# With no `tol`, Lloyd's algorithm stops when no more than this share of the rows changes cluster.
SETTLED_SHARE = {"fast": 3e-3, "balanced": 1e-4, "best": 0.0}


class Sample(NamedTuple):
    """Weighted points that stand for the rows, and the row that each is or was grown from."""

    points: Floats
    weights: Floats
    rows: Indices


def _problem(source: Problem | ArrayLike) -> Problem:
    if isinstance(source, Problem):
        return source
    threads = checks.threads(None)
    return Problem(_native.Dataset(_input.read(source)[0], None, False, threads), n_threads=threads)


def _centers(problem: Problem, centers: ArrayLike) -> Floats:
    return _input.read_centers(centers, problem.shape[1])


def _seed(problem: Problem) -> int:
    return int(problem.rng.bit_generator.random_raw())


def take(problem: Problem | ArrayLike, rows: ArrayLike) -> Floats:
    """A float64 copy of some rows, at unit length under the cosine metric."""
    return _native.take_rows(
        _problem(problem), np.asarray(rows).astype(np.int64, casting="same_kind")
    )


def assign(
    problem: Problem | ArrayLike, centers: ArrayLike, *, squared: bool | None = None
) -> Partition:
    """Give each row to its nearest centre. A tie goes to the lower index.

    The result has `centers`, `labels`, `sizes`, each cluster's `errors`, and their sum `inertia`.
    Errors are squared distances if `squared`: by default, under "euclidean" and "cosine".
    """
    problem = _problem(problem)
    has_mean = problem.metric in MEAN_METRICS
    return _native.assign(problem, _centers(problem, centers), has_mean and squared is not False)


def _packed(problem: Problem, centers: ArrayLike) -> _native.Centers:
    return _native.Centers(
        _native.checked_centers(problem, _centers(problem, centers)), problem.metric
    )


def nearest(problem: Problem | ArrayLike, centers: ArrayLike) -> Labels:
    """The index of each row's nearest centre, shape (n,)."""
    problem = _problem(problem)
    return _packed(problem, centers).nearest(problem.dataset.values, problem.n_threads)


def distances(problem: Problem | ArrayLike, centers: ArrayLike) -> Floats:
    """The distance from each row to each centre under the metric, shape (n, k)."""
    problem = _problem(problem)
    packed = _packed(problem, centers)
    output = np.empty((problem.shape[0], np.shape(centers)[0]))
    packed.distances(problem.dataset.values, output, problem.n_threads)
    return output


def means(problem: Problem | ArrayLike, labels: ArrayLike, centers: ArrayLike) -> Floats:
    """The weighted mean of each cluster. One without rows keeps its entry of `centers`."""
    problem = _problem(problem)
    labels = np.asarray(labels).astype(np.int32, casting="same_kind")
    return _native.means(problem, labels, _centers(problem, centers))


def lloyd(
    problem: Problem | ArrayLike,
    centers: ArrayLike,
    *,
    max_iter: int = 300,
    tol: float | None = None,
) -> Solution:
    """Run Lloyd's algorithm. A refiner can return the result as it is.

    `max_iter` and `tol` mean what they do in scikit-learn, and `tol=0` stops when no label changes.
    With no `tol`, it stops when at most 0.01% of the rows do (0.3% at effort "fast"; none at
    "best"), a rule that outliers and units cannot upset.
    """
    problem = _problem(problem)
    stop: tuple[Any, ...] = (
        checks.integer("max_iter", max_iter),
        0.0 if tol is None else checks.real("tol", tol),
        SETTLED_SHARE[problem.effort] if tol is None else 0.0,
    )
    partition, n_iter, converged = _native.lloyd(problem, _centers(problem, centers), *stop)
    return Solution(partition.centers, n_iter=n_iter, converged=converged, partition=partition)


def kmeans_plusplus(problem: Problem | ArrayLike, k: int, *, trials: int | None = None) -> Indices:
    """The rows that greedy k-means++ chooses: `k`, or fewer if fewer are distinct."""
    problem = _problem(problem)
    trials = None if trials is None else checks.integer("trials", trials, most=32)
    return _native.kmeans_plusplus(problem, checks.integer("k", k), trials, _seed(problem))


def search(problem: Problem | ArrayLike, k: int, *, start: ArrayLike | None = None) -> Floats:
    """Near-optimal k-means centres, at a cost set by the effort. Follow it with `lloyd`."""
    problem = _problem(problem)
    k = checks.integer("k", k, most=problem.shape[0])
    centers = None if start is None else _centers(problem, start)
    if centers is not None and len(centers) != k:
        raise ValueError(f"start has {len(centers)} centres, but k is {k}")
    return _native.search_centers(problem, k, centers, _seed(problem))


def draw_rows(problem: Problem | ArrayLike, count: int) -> Indices:
    """Up to `count` different rows, drawn with chances in proportion to their weights."""
    problem = _problem(problem)
    return _native.draw_rows(problem, checks.integer("count", count), _seed(problem))


def distinct_rows(problem: Problem | ArrayLike, count: int) -> Indices:
    """Up to `count` rows that differ from each other. There are fewer only if no more do."""
    rows = _native.distinct_rows(_problem(problem), checks.integer("count", count))
    return np.array(rows, np.int64)


def summarize(problem: Problem | ArrayLike, size: int, *, condense: bool = False) -> Sample:
    """About `size` weighted points that stand for the rows and keep small clusters.

    They are real rows, or with `condense` the means of small clumps of rows.
    """
    problem = _problem(problem)
    return Sample(
        *_native.summarize(problem, checks.integer("size", size), condense, _seed(problem))
    )
