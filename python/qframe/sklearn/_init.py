"""Converts between scikit-learn's callable `init` and a qframe initializer."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from qframe import Problem, run, supports
from qframe._contract import METRICS
from qframe._registry import resolve
from qframe._types import Floats


def as_init(name: str | Callable[..., Any], **options: Any) -> Callable[..., Floats]:
    """A qframe initializer, with its options, as the `init` of scikit-learn's own `KMeans`.

    Pass `n_init=1` with it: scikit-learn otherwise calls a callable ten times.
    """
    resolve("initializer", name).check(options, "euclidean", weighted=False, sparse=False)
    return functools.partial(_start, name, options)


def _start(
    init: Any, options: dict[str, Any], X: Any, n_clusters: int, random_state: Any
) -> Floats:
    settings = {"init_options": options, "random_state": random_state}
    centers = run(X, n_clusters, init=init, refine=None, progress=False, **settings).centers
    # scikit-learn wants every centre, even from fewer distinct rows.
    return np.resize(centers, (n_clusters, centers.shape[1]))


def is_sklearn_init(init: Any) -> bool:
    """Whether `init` is called as `init(X, n_clusters, random_state=...)`."""
    if not callable(init):
        return False
    try:
        inspect.signature(init).bind("X", "n_clusters", random_state=None)
    except TypeError:
        return False
    return True


def from_sklearn_init(function: Callable[..., Any]) -> Callable[[Problem], Any]:
    @supports(metrics=METRICS, sparse=True)
    def init(problem: Problem) -> Any:
        random_state = np.random.RandomState(problem.rng.bit_generator)
        centers = function(problem.X, problem.k, random_state=random_state)
        return centers.toarray() if issparse(centers) else centers

    return init
