"""The refiners of a run: on the sample first, then over all blocks where they can be."""

from dataclasses import dataclass, replace

import numpy as np

from qframe import _native
from qframe._contract import MEAN_METRICS
from qframe._dask.lloyd import State, Stop, by_size, lloyd
from qframe._dask.passes import Passes
from qframe._dask.totals import Assign, FindStrays
from qframe._errors import warn
from qframe._pipeline import Pipeline, Step
from qframe._stage import Outcome
from qframe._types import Indices
from qframe.builtin.breathing import breathing
from qframe.builtin.kmeans import kmeans


def stop_of(step: Step, effort: str) -> Stop | None:
    """How the Lloyd passes that end this refiner stop, or None if it does not end in any."""
    if step.stage.capabilities.constrained:
        raise ValueError(
            f"the {step.stage} is constrained: it labels all rows together, which cannot be "
            "done block by block; pass X.compute() if that fits in memory"
        )
    if getattr(step.stage.function, "func", step.stage.function) not in (kmeans, breathing):
        return None
    options = {**getattr(step.stage.function, "keywords", {}), **step.options}
    return Stop.of(effort, **{o: options[o] for o in ("max_iter", "tol") if o in options})


@dataclass(frozen=True)
class Refinement:
    """`pipeline` runs stages on the sample. `as_given` says that the caller chose the start."""

    passes: Passes
    pipeline: Pipeline
    as_given: bool

    def apply(self, step: Step, state: State) -> State:
        """Run one refiner."""
        stop = stop_of(step, self.pipeline.problem.effort)
        if stop is None:
            return self._on_sample(step, state)
        report = self.pipeline.progress.of(step.stage.name)

        def iterate(start: State) -> State:
            start = replace(start, n_iter=state.n_iter)
            return lloyd(self.passes, self._presort(start), stop, not self.as_given, report)

        # Centres that are the caller's, or that have seen all rows, know better than the sample.
        if not self.as_given and state.totals is None:
            return iterate(self._on_sample(step, state))
        if getattr(step.stage.function, "func", step.stage.function) is kmeans:
            return iterate(state)
        before = state.totals or self.passes.make(Assign(state.centers))
        searched = iterate(self._on_sample(step, state))
        assert searched.totals is not None
        return searched if searched.totals.inertia <= before.inertia else iterate(state)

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
                return replace(state, totals=totals)

    def _on_sample(self, step: Step, state: State) -> State:
        found = self.pipeline.refine([step], Outcome(state.centers, {}, {}))
        n_iter = state.n_iter + found.n_iter
        return State(found.centers, state.origins, found.medoids, None, n_iter, found.converged)

    def _presort(self, state: State) -> State:
        """Guess the order by size from the sample. A right guess saves a pass."""
        if self.as_given or state.totals is not None:
            return state
        sizes = _native.assign(self.pipeline.problem, state.centers, False).sizes
        return state.select(by_size(sizes))

    def _mend(self, state: State, empty: Indices) -> State:
        """Move the centres of empty clusters to far-off rows, or else drop them."""
        if state.medoids is None:
            points = self.passes.make(FindStrays(state.centers, len(empty))).points
            centers = state.centers.copy()
            centers[empty[: len(points)]] = points
            if not np.array_equal(centers, state.centers):
                return replace(state, centers=centers, totals=None)
        k = len(state.centers)
        warn(f"only {k - len(empty)} of the {k} centres have rows; the rest are dropped")
        return state.select(np.delete(np.arange(k), empty))
