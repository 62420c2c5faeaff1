"""Calls one plugin: checks what goes in and what comes out, and names it when it is at fault."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qframe import _input, _native
from qframe._contract import MEAN_METRICS, Capabilities, Problem, Solution
from qframe._util import checks
from qframe._util.errors import PluginError
from qframe._util.progress import CallbackError
from qframe.typing import Floats, Indices, Labels

_Parameter = inspect.Parameter
_UNDECLARED = Capabilities()


@dataclass(slots=True)
class Outcome:
    """A stage's `Solution` after the host's checks."""

    centers: Floats
    details: Mapping[str, Any]
    row_details: Mapping[str, NDArray[Any]]
    n_iter: int = 0
    converged: bool = True
    medoids: Indices | None = None
    labels: Labels | None = None
    partition: _native.Partition | None = None


class Stage:
    """An initializer or a refiner under its name."""

    def __init__(self, kind: str, name: str, function: Callable[..., Any]) -> None:
        if not isinstance(name, str) or not callable(function):
            raise TypeError(f"a hook must map names to callables, not {name!r} to {function!r}")
        self.kind, self.name, self.function = kind, name, function
        inner = getattr(function, "func", None)  # functools.partial
        inherited = getattr(inner, "qframe_capabilities", _UNDECLARED)
        self.capabilities: Capabilities = getattr(function, "qframe_capabilities", inherited)
        given = ("problem",) if kind == "initializer" else ("problem", "centers")
        signature = inspect.signature(function)
        try:
            bound = signature.bind_partial(*given).arguments
        except TypeError:
            raise TypeError(f"the {self} must accept ({', '.join(given)}, **options)") from None
        rest = [p for p in signature.parameters.values() if p.name not in bound]
        named = [p for p in rest if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        self.options = tuple(p.name for p in named)
        self._required = [p.name for p in named if p.default is _Parameter.empty]
        self._takes_any = any(p.kind is _Parameter.VAR_KEYWORD for p in rest)

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}"

    @property
    def summary(self) -> str:
        """The first line of the plugin's docstring."""
        function = self.function
        # A partial's own docstring describes `functools.partial`.
        described = function.func if isinstance(function, functools.partial) else function
        return (inspect.getdoc(described) or "").partition("\n")[0]

    def accepts(self, option: str) -> bool:
        return self._takes_any or option in self.options

    def check(self, options: Mapping[str, Any], metric: str, weighted: bool, sparse: bool) -> None:
        """Refuse a run that this stage cannot do."""
        can = self.capabilities
        for option in options:
            if not self.accepts(option):
                known = ", ".join(self.options) or "none"
                raise TypeError(f"the {self} has no option {option!r}; its options: {known}")
        for option in self._required:
            if option not in options:
                raise TypeError(f"the {self} needs the option {option!r}")
        if metric not in can.metrics and not self.needs_coordinates(metric):
            hint = '; use refine="kmedoids"' if self.kind == "refiner" else ""
            raise ValueError(f"the {self} does not support the metric {metric!r}{hint}")
        if weighted and not can.weights:
            raise ValueError(f"the {self} does not support sample_weight")
        if sparse and not can.sparse:
            raise TypeError(f"the {self} needs dense input, but X is sparse")

    def needs_coordinates(self, metric: str) -> bool:
        """Whether it can serve `metric` only on Euclidean stand-ins for the rows."""
        metrics = self.capabilities.metrics
        stand_in = metric not in MEAN_METRICS and metric not in metrics
        return stand_in and self.kind == "initializer" and "euclidean" in metrics

    def call(
        self, problem: Problem, start: Floats | None, options: Mapping[str, Any], k: int | None
    ) -> Outcome:
        """Run the stage, which must return `k` centres unless that is None."""
        arguments = (problem,) if start is None else (problem, start.copy())
        problem.progress(0.0)
        try:
            returned = self.function(*arguments, **options)
        except (CallbackError, MemoryError):
            raise
        except Exception as error:
            cause = error if type(error) is ValueError else f"{type(error).__name__}: {error}"
            raise PluginError(f"the {self} failed: {cause}") from error
        try:
            outcome = self._validate(problem, returned, k)
        except (TypeError, ValueError) as error:
            raise PluginError(f"the {self} returned an invalid result: {error}") from None
        problem.progress(1.0)
        return outcome

    def _validate(self, problem: Problem, returned: Any, k: int | None) -> Outcome:
        if returned is None:
            raise ValueError("it returned None instead of centres")
        solution = returned if isinstance(returned, Solution) else Solution(returned)
        n_rows, n_columns = problem.shape
        centers = _input.read_centers(solution.centers, n_columns)
        if len(centers) > n_rows or k not in (None, len(centers)):
            wanted = f"at most {n_rows}" if k is None else k
            raise ValueError(f"it has {len(centers)} centres instead of {wanted}")
        centers = _native.checked_centers(problem, centers)
        row_details = {name: np.asarray(value) for name, value in solution.row_details.items()}
        if any(value.shape[:1] != (n_rows,) for value in row_details.values()):
            raise ValueError(f"each of row_details must have {n_rows} entries")
        n_iter = checks.integer("n_iter", solution.n_iter, least=0)
        outcome = Outcome(
            centers, dict(solution.details), row_details, n_iter, bool(solution.converged)
        )
        if solution.medoid_indices is not None:
            outcome.medoids = _indices(
                "medoid_indices", solution.medoid_indices, len(centers), n_rows
            )
            if not np.array_equal(_native.take_rows(problem, outcome.medoids), centers):
                raise ValueError("its centres are not the rows that medoid_indices names")
        if solution.labels is not None:
            if not self.capabilities.constrained:
                raise ValueError("it has labels, but did not declare supports(constrained=True)")
            outcome.labels = _indices("labels", solution.labels, n_rows, len(centers)).astype(
                np.int32
            )
        if isinstance(solution.partition, _native.Partition) and solution.partition.fits(
            problem, centers
        ):
            outcome.partition = solution.partition
        return outcome


def _indices(name: str, values: Any, length: int, limit: int) -> Indices:
    array = np.asarray(values)
    if array.shape != (length,) or array.dtype.kind not in "iu":
        raise ValueError(f"{name} must be {length} integers")
    if array.min() < 0 or array.max() >= limit:
        raise ValueError(f"{name} must be from 0 to {limit - 1}")
    return array.astype(np.int64)
