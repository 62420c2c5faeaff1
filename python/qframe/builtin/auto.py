"""The `auto` initializer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qframe import Problem, Solution, _native, hookimpl, kernels, supports

_RUNNERS_UP = 3


@supports(finds_k=True)
def auto(problem: Problem) -> Solution:
    """Find k and near-optimal centres."""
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


@hookimpl
def qframe_initializers() -> dict[str, Callable[..., Any]]:
    return {"auto": auto}
