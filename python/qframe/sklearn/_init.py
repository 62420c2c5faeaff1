"""Converts between scikit-learn's callable `init` and a qframe initializer."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from qframe import Problem, run, supports
from qframe._data.metrics import EUCLIDEAN
from qframe._plugins.registry import find_stage
from qframe.typing import Floats


def as_init(name: str | Callable[..., Any], **options: Any) -> Callable[..., Floats]:
    """A qframe initializer, with its options, as the `init` of scikit-learn's own `KMeans`.

    Pass `n_init=1` with it: scikit-learn otherwise calls a callable ten times.
    """
    find_stage("initializer", name).check(options, EUCLIDEAN, weighted=False, sparse=False)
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
    if not callable(init) or hasattr(init, "qframe_capabilities"):
        return False
    try:
        bound = inspect.signature(init).bind("X", "n_clusters", random_state=None)
    except TypeError:
        return False
    # An initializer with options can take those arguments too.
    return next(iter(bound.arguments)) != "problem"


def from_sklearn_init(function: Callable[..., Any]) -> Callable[[Problem], Any]:
    """`function` as an initializer that goes by the same name in errors and results."""

    @supports(metrics=None, sparse=True)
    def init(problem: Problem) -> Any:
        random_state = np.random.RandomState(problem.rng.bit_generator)
        return function(problem.X, problem.k, random_state=random_state)

    init.__name__ = getattr(function, "__name__", type(function).__name__)
    return init
