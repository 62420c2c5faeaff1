"""`qframe.run` on a Dask collection."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qframe import _checks, _native
from qframe._contract import EFFORTS, METRICS, Problem
from qframe._dask.blocks import Blocks
from qframe._dask.lazy import label
from qframe._dask.passes import Passes, Space
from qframe._dask.refine import Refinement, check
from qframe._dask.sample import Sample, draw
from qframe._dask.state import State
from qframe._dask.totals import Measure
from qframe._input import read_only
from qframe._model import Model, Scaling
from qframe._pipeline import Pipeline, Plan
from qframe._progress import Progress
from qframe._result import Result, Training
from qframe._run import _count_clusters, _gather_details, _read_start


def run(
    X: Any,
    n_clusters: int | None,
    *,
    init: Any,
    refine: Any,
    metric: str,
    sample_weight: Any,
    standardize: bool,
    max_clusters: int | None,
    effort: str,
    random_state: Any,
    n_threads: int | None,
    progress: Any,
    init_options: Mapping[str, Any] | None,
    refine_options: Mapping[str, Any] | None,
) -> Result:
    """Sample the blocks, run the initializer on the sample, and refine over all blocks."""
    metric = _checks.choice("metric", metric, METRICS)
    effort = _checks.choice("effort", effort, EFFORTS)
    threads, seed = _checks.threads(n_threads), _checks.seed(random_state)
    if metric == "precomputed":
        raise ValueError("a Dask collection must hold rows, not a precomputed distance matrix")
    if _checks.flag("standardize", standardize) and metric == "haversine":
        raise ValueError(f"standardize=True has no meaning under the metric {metric!r}")
    plan = Plan.of(init, refine, init_options, refine_options)
    plan.check(metric, weighted=sample_weight is not None, sparse=False)
    for step in plan.refiners:
        check(step, effort)
    steps = [step for step in (plan.initializer, *plan.refiners) if step is not None]
    weighted = all(step.stage.capabilities.weights for step in steps)

    with Progress(progress) as reporter:
        blocks = Blocks.of(X)
        given = None if plan.initializer else _read_start(init, blocks.columns, blocks.n_columns)
        most = sum(blocks.lengths) if blocks.lengths else np.iinfo(np.int64).max
        k, cap = _count_clusters(n_clusters, max_clusters, given, most)
        if sample_weight is not None:
            blocks.weigh(sample_weight)
        passes = Passes(blocks, Space(metric, None, n_threads))
        report = reporter.of("sample")
        report(0.0)
        if standardize:
            moments = passes.make(Measure(), metric="euclidean")
            scaling = Scaling.from_moments(moments.means, moments.variances)
            passes.space = replace(passes.space, scaling=scaling)
            given = None if given is None else (given - scaling.shift) / scaling.scale
            report(0.5)
        sample = draw(passes, k, effort, seed, weighted=weighted)
        report(1.0)
        assert blocks.lengths is not None
        _count_clusters(k, cap, None, sum(blocks.lengths))

        dataset = _dataset(sample, passes.space, weighted)
        pipeline = Pipeline(Problem(dataset, k, cap, metric, effort, seed, threads), reporter)
        start = pipeline.start(plan.initializer, given).centers
        as_given = given is not None and len(given) == len(start)
        refinement = Refinement(passes, sample, pipeline, as_given)
        state = State(start, np.arange(len(start)))
        for step in plan.refiners:
            state = refinement.apply(step, state)
        state = refinement.finish(state, reseed=bool(plan.refiners) or not as_given)

    assert state.totals is not None
    source_rows = sample.source_rows(blocks.lengths)
    model = Model(read_only(state.centers), metric, passes.space.scaling, blocks.columns)
    centers, initial, medoids = state.centers, start[state.origins], state.medoids
    if model.scaling is not None:
        undo = model.scaling.undo
        centers = undo(centers) if medoids is None else medoids.rows.astype(float)
        initial = undo(initial)
    pipeline.row_details["dask"] = {}
    pipeline.details["dask"] = {
        "passes": passes.count,
        "blocks": len(blocks.parts),
        "sample_rows": source_rows,
    }
    return Result(
        labels=label(model, blocks, n_threads),
        centers=read_only(centers),
        sizes=read_only(state.totals.sizes),
        inertia=state.totals.inertia,
        n_iter=state.n_iter,
        converged=state.converged,
        initial_centers=read_only(initial),
        medoid_indices=None if medoids is None else read_only(medoids.source_rows(blocks.lengths)),
        details=_gather_details(pipeline, None, len(source_rows)),
        init=plan.initializer.stage.name if plan.initializer else "given",
        refine=tuple(step.stage.name for step in plan.refiners),
        _model=model,
        _training=Training(sample.rows, sample.weights, source_rows),
    )


def _dataset(sample: Sample, space: Space, weighted: bool) -> _native.Dataset:
    """The sample as stages see it."""
    if space.scaling is not None:
        # Refuses a spread too small to square, which would pass for constant columns.
        _native.distinct_rows(Space("euclidean", None, 1).problem(sample.rows, None)[0], 2)
    # A sample is only as much evidence as it has rows, however many they stand for.
    weights = sample.weights if sample.whole else sample.weights / sample.weights.mean()
    alike = not weighted or (weights == 1).all()
    return space.problem(sample.rows, None if alike else weights)[0].dataset
