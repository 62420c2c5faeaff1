"""The `auto` initializer."""

from collections.abc import Callable
from typing import Any

from qframe import Problem, _native, hookimpl, kernels, supports
from qframe._types import Floats


@supports(finds_k=True)
def auto(problem: Problem) -> Floats:
    """Find k and near-optimal centres."""
    if problem.n_clusters is None:
        return _native.find_clusters(problem, problem.seed)
    return kernels.search(problem, problem.k)


@hookimpl
def qframe_initializers() -> dict[str, Callable[..., Any]]:
    return {"auto": auto}
