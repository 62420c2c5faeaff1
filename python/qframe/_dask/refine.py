"""The refiners of a run: on the sample first, then over all blocks where they can be."""

from dataclasses import dataclass, replace

import numpy as np

from qframe import kernels
from qframe._contract import MEAN_METRICS
from qframe._dask.lloyd import Stop, lloyd
from qframe._dask.medoids import polish
from qframe._dask.passes import Passes
from qframe._dask.sample import Sample
from qframe._dask.state import State, by_size
from qframe._dask.strays import FindStrays
from qframe._dask.totals import Assign
from qframe._pipeline import Pipeline, Step
from qframe._stage import Outcome
from qframe._util.errors import warn
from qframe._util.progress import Progress
from qframe.typing import Indices


def check(step: Step, effort: str) -> None:
    """Refuse, before any pass, a refiner that cannot run on blocks or has a bad option."""
    if step.stage.capabilities.constrained:
        raise ValueError(
            f"the {step.stage} is constrained: it labels all rows together, which cannot be "
            "done block by block; pass X.compute() if that fits in memory"
        )
    if _is_builtin(step, "kmeans"):
        _stop(step, effort, warm=False)


def _is_builtin(step: Step, name: str) -> bool:
    function = getattr(step.stage.function, "func", step.stage.function)  # functools.partial
    return getattr(function, "__module__", None) == f"qframe.builtin.{name}"


def _stop(step: Step, effort: str, warm: bool) -> Stop:
    options = {**getattr(step.stage.function, "keywords", {}), **step.options}
    return Stop.of(effort, warm, **{o: options[o] for o in ("max_iter", "tol") if o in options})


@dataclass(frozen=True)
class Refinement:
    """`pipeline` runs stages on `sample`. `as_given` says that the caller chose the start."""

    passes: Passes
    sample: Sample
    pipeline: Pipeline
    as_given: bool

    def apply(self, step: Step, state: State) -> State:
        """Run one refiner."""
        # Centres that are the caller's, or that have seen all rows, may know more than the sample.
        trusted = self.as_given or state.totals is not None
        if _is_builtin(step, "kmeans"):
            return self._iterate(step, state, warm=not trusted)
        if _is_builtin(step, "breathing"):
            searched = self._iterate(step, state, warm=True)
            if not trusted:
                return searched
            before = self.passes.make(Assign(state.centers))
            assert searched.totals is not None
            improved = searched.totals.inertia <= before.inertia
            return searched if improved else self._iterate(step, state, warm=False)
        state, problem = self._on_sample(self.pipeline, step, state), self.pipeline.problem
        if _is_builtin(step, "kmedoids") and not self.sample.whole and problem.effort != "fast":
            return polish(self.passes, problem, self._presort(state))
        return state

    def finish(self, state: State, *, reseed: bool) -> State:
        """Total the clusters over all rows, see to empty ones if `reseed`, and sort by size."""
        squared = state.medoids is None and self.passes.space.metric in MEAN_METRICS
        state = self._presort(state)
        while True:
            totals = state.totals or self.passes.make(Assign(state.centers, squared))
            order = by_size(totals.sizes)
            if reseed and not totals.sizes.all():
                state = self._mend(state, np.flatnonzero(totals.sizes == 0))
            elif not self.as_given and (np.diff(order) < 0).any():
                state = state.select(order)
            else:
                return state.replace(totals=totals)

    def _iterate(self, step: Step, state: State, *, warm: bool) -> State:
        """Lloyd passes; if `warm`, from where the refiner ends on the sample."""
        report = self.pipeline.progress.of(step.stage.name)
        report(0.0)
        if warm:
            quiet = replace(self.pipeline, progress=Progress(False))
            state = self._presort(self._on_sample(quiet, step, state)).replace(n_iter=state.n_iter)
        stop = _stop(step, self.pipeline.problem.effort, warm)
        state = lloyd(self.passes, state, stop, not self.as_given, report)
        report(1.0)
        return state

    def _on_sample(self, pipeline: Pipeline, step: Step, state: State) -> State:
        found = pipeline.refine([step], Outcome(state.centers, {}, {}))
        medoids = None if found.medoids is None else self.sample.select(found.medoids)
        n_iter = state.n_iter + found.n_iter
        return State(found.centers, state.origins, medoids, None, n_iter, found.converged)

    def _presort(self, state: State) -> State:
        """Guess the order by size from the sample. A right guess saves a pass."""
        if self.as_given or state.totals is not None:
            return state
        return state.select(by_size(kernels.assign(self.pipeline.problem, state.centers).sizes))

    def _mend(self, state: State, empty: Indices) -> State:
        """Move the centres of empty clusters to far-off rows, or else drop them."""
        if state.medoids is None:
            points = self.passes.make(FindStrays(state.centers, len(empty))).points
            centers = state.centers.copy()
            centers[empty[: len(points)]] = points
            if not np.array_equal(centers, state.centers):
                return state.replace(centers=centers, totals=None)
        k = len(state.centers)
        warn(f"only {k - len(empty)} of the {k} centres have rows; the rest are dropped")
        return state.select(np.delete(np.arange(k), empty))
