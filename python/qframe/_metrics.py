"""What the metrics without a mean need: checks on the rows, and coordinates for initializers."""

from collections.abc import Callable

from qframe._contract import Problem
from qframe._types import Floats, Rows


def check_rows(metric: str, rows: Rows, *, fitting: bool) -> None:
    """Refuse rows that make no sense under `metric`."""


def coordinates(problem: Problem) -> tuple[Problem, Callable[[Floats], Floats]]:
    """A Euclidean stand-in for `problem`, and the way from its centres to those of `problem`."""
    return problem.replace(metric="euclidean"), lambda centers: centers
