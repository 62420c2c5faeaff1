"""The `breathing` refiner."""

from collections.abc import Callable
from typing import Any

from qframe import Problem, Solution, hookimpl, kernels
from qframe.typing import Floats


def breathing(problem: Problem, centers: Floats) -> Solution:
    """Move centres from where they are least useful to where the error is highest."""
    searched = kernels.lloyd(problem, kernels.search(problem, len(centers), start=centers))
    # Large data is searched in summary, which could mislead it about an already good start.
    before = kernels.assign(problem, centers).inertia
    if searched.partition is not None and searched.partition.inertia <= before:
        return searched
    return kernels.lloyd(problem, centers)


@hookimpl
def qframe_refiners() -> dict[str, Callable[..., Any]]:
    return {"breathing": breathing}
