"""An initializer and its refiners, run in order on one problem."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qframe import _native, _stand_in
from qframe._contract import Problem
from qframe._input import read_only
from qframe._registry import resolve
from qframe._stage import Outcome, Stage
from qframe._util import checks
from qframe._util.errors import warn
from qframe._util.progress import Progress
from qframe.typing import Floats, Indices

# Odd and unrelated to the bits of any seed, so each stage's stream is its own.
_SEED_STEP = 0x9E3779B97F4A7C15
_NO_DETAILS: Mapping[str, Any] = MappingProxyType({})


@dataclass(slots=True)
class Step:
    stage: Stage
    options: Mapping[str, Any]


@dataclass(slots=True)
class Plan:
    """The stages of a run. There is no initializer when the caller gave centres."""

    initializer: Step | None
    refiners: list[Step]

    @classmethod
    def of(cls, init: Any, refine: Any, init_options: Any, refine_options: Any) -> Plan:
        init_options = checks.options("init_options", init_options)
        initializer = None
        if isinstance(init, str) or callable(init):
            initializer = Step(resolve("initializer", init), init_options)
        elif init is None:
            raise TypeError("init must be a name, a callable or an array of centres, not None")
        elif init_options:
            raise ValueError("init_options has no use when init is an array of centres")
        chain = [] if refine is None else refine if isinstance(refine, (list, tuple)) else [refine]
        stages = [resolve("refiner", choice) for choice in chain]
        refine_options = checks.options("refine_options", refine_options)
        return cls(initializer, _share_options(stages, refine_options))

    @property
    def names(self) -> tuple[str, tuple[str, ...]]:
        """The names of the initializer and of the refiners."""
        first = self.initializer.stage.name if self.initializer else "given"
        return first, tuple([step.stage.name for step in self.refiners])

    def check(self, metric: str, weighted: bool, sparse: bool) -> None:
        for step in (self.initializer, *self.refiners):
            if step is not None:
                step.stage.check(step.options, metric, weighted, sparse)


def _share_options(stages: list[Stage], options: Mapping[str, Any]) -> list[Step]:
    """Each refiner gets the options that it accepts. The last reports those that none does."""
    if len(stages) == 1:
        return [Step(stages[0], options)]
    if options and not stages:
        raise ValueError("refine_options has no use when refine is None")
    steps = [Step(s, {o: v for o, v in options.items() if s.accepts(o)}) for s in stages[:-1]]
    for last in stages[-1:]:
        taken = {option for step in steps for option in step.options if not last.accepts(option)}
        steps.append(Step(last, {o: v for o, v in options.items() if o not in taken}))
    return steps


@dataclass(slots=True)
class Pipeline:
    """Runs stages, and gathers what they report."""

    problem: Problem
    progress: Progress
    details: dict[str, dict[str, Any]] = field(default_factory=dict)
    row_details: dict[str, dict[str, NDArray[Any]]] = field(default_factory=dict)
    calls: int = 0

    def start(self, step: Step | None, given: Floats | None) -> Outcome:
        """The starting centres, from the initializer or else from the caller."""
        problem, k = self.problem, self.problem.n_clusters
        distinct = _native.distinct_rows(problem, (k or 1) + 1)
        if k is not None and len(distinct) < k:
            warn(f"X has only {len(distinct)} distinct rows, so it cannot have {k} clusters")
        elif given is not None:
            return Outcome(_native.checked_centers(problem, given), {}, {})
        elif step is not None and len(distinct) > (k or 1):
            return self._initialize(step)
        # With a centre for every distinct row there is nothing to search for.
        return Outcome(self._rows(distinct), {}, {})

    def _rows(self, rows: list[int]) -> Floats:
        return _native.take_rows(self.problem, np.array(rows, np.int64))

    def _initialize(self, step: Step) -> Outcome:
        k, cap = self.problem.n_clusters, self.problem.max_clusters
        if k is not None:
            return self._call(step, None, k, k)
        if not step.stage.capabilities.finds_k:
            k = len(self._initialize(Step(resolve("initializer", "auto"), {})).centers)
        outcome = self._call(step, None, k, None)
        # Rows that differ only by rounding, such as multiples under cosine, are not clusters.
        distinct = _native.distinct_rows(self.problem, len(outcome.centers))
        if len(distinct) < len(outcome.centers):
            outcome = replace(outcome, centers=self._rows(distinct), partition=None)
        if cap is not None and len(outcome.centers) > cap:
            found = len(outcome.centers)
            warn(f"the {step.stage} found {found} clusters; max_clusters limits them to {cap}")
            outcome = self._call(step, None, cap, cap)
        return outcome

    def refine(self, steps: list[Step], outcome: Outcome) -> Outcome:
        """The last refiner's outcome, with the iterations of them all."""
        n_iter = 0
        for step in steps:
            k = len(outcome.centers)
            outcome = self._call(step, outcome.centers, k, k)
            n_iter += outcome.n_iter
        outcome.n_iter = n_iter
        return outcome

    def report(self, kept: Indices | None, n_rows: int) -> Mapping[str, Mapping[str, Any]]:
        """The stages' details, read-only. The problem's rows are `kept` among `n_rows`."""
        if not self.details:
            return _NO_DETAILS

        def for_every_row(values: NDArray[Any]) -> NDArray[Any]:
            if kept is None:
                return values
            full = np.zeros((n_rows, *values.shape[1:]), values.dtype)
            if values.dtype.kind == "f":
                full.fill(np.nan)
            full[kept] = values
            return full

        gathered = {}
        for stage, details in self.details.items():
            entries = details | {
                n: for_every_row(v) for n, v in self.row_details.get(stage, {}).items()
            }
            frozen = {
                n: read_only(v) if isinstance(v, np.ndarray) else v for n, v in entries.items()
            }
            gathered[stage] = MappingProxyType(frozen)
        return MappingProxyType(gathered)

    def _call(
        self, step: Step, start: Floats | None, k: int | None, required: int | None
    ) -> Outcome:
        base, stage = self.problem, step.stage
        self.calls += 1
        seed = (base.seed + self.calls * _SEED_STEP) % 2**64
        settings = (base.metric, base.effort, seed, base.n_threads, self.progress.of(stage.name))
        problem = Problem(base.dataset, k, base.max_clusters, *settings)
        if stage.needs_coordinates(problem.metric):
            stand_in, to_centers = _stand_in.coordinates(problem)
            # Coordinates are approximate, so they can merge rows that the metric tells apart.
            if k is not None and len(_native.distinct_rows(stand_in, k)) < k:
                return Outcome(self._rows(_native.distinct_rows(problem, k)), {}, {})
            found = stage.call(stand_in, start, step.options, required)
            outcome = Outcome(to_centers(found.centers), found.details, found.row_details)
        else:
            outcome = stage.call(problem, start, step.options, required)
        if outcome.details or outcome.row_details:
            self.details.setdefault(stage.name, {}).update(outcome.details)
            self.row_details.setdefault(stage.name, {}).update(outcome.row_details)
        return outcome
