"""`qframe.run` on a Dask collection."""

from dataclasses import replace
from typing import Any

import numpy as np

from qframe import _checks, _native
from qframe._contract import Problem
from qframe._dask.blocks import Blocks
from qframe._dask.lazy import label
from qframe._dask.passes import Passes, Space
from qframe._dask.refine import Refinement, check
from qframe._dask.sample import Sample, draw
from qframe._dask.state import State
from qframe._dask.totals import Measure
from qframe._input import read_only
from qframe._model import Model, Scaling
from qframe._pipeline import Pipeline
from qframe._progress import Progress
from qframe._request import Request
from qframe._result import Result, Training


def fit(X: Any, request: Request, progress: Progress) -> Result:
    """Sample the blocks, run the initializer on the sample, and refine over all blocks."""
    plan, metric, effort, seed = request.plan, request.metric, request.effort, request.seed
    if metric == "precomputed":
        raise ValueError("a Dask collection must hold rows, not a precomputed distance matrix")
    for step in plan.refiners:
        check(step, effort)
    steps = [step for step in (plan.initializer, *plan.refiners) if step is not None]
    weighted = all(step.stage.capabilities.weights for step in steps)

    blocks = Blocks.of(X)
    given = request.given_centers(blocks.columns, blocks.n_columns)
    k = request.count_clusters(given, sum(blocks.lengths) if blocks.lengths else None)
    if request.sample_weight is not None:
        blocks.weigh(request.sample_weight)
    passes = Passes(blocks, Space(metric, None, request.n_threads))
    report = progress.of("sample")
    report(0.0)
    if request.standardize:
        moments = passes.make(Measure(), metric="euclidean")
        scaling = Scaling.from_moments(moments.means, moments.variances)
        passes.space = replace(passes.space, scaling=scaling)
        given = None if given is None else (given - scaling.shift) / scaling.scale
        report(0.5)
    sample = draw(passes, k, effort, seed, weighted=weighted)
    report(1.0)
    assert blocks.lengths is not None
    request.count_clusters(given, sum(blocks.lengths))

    dataset = _dataset(sample, passes.space, weighted)
    pipeline = Pipeline(
        Problem(
            dataset,
            k,
            request.max_clusters,
            metric,
            effort,
            seed,
            _checks.threads(request.n_threads),
        ),
        progress,
    )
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
    pipeline.details["dask"] = {
        "passes": passes.count,
        "blocks": len(blocks.parts),
        "sample_rows": source_rows,
    }
    init, refine = request.names
    return Result(
        labels=label(model, blocks, request.n_threads),
        centers=read_only(centers),
        sizes=read_only(state.totals.sizes),
        inertia=state.totals.inertia,
        n_iter=state.n_iter,
        converged=state.converged,
        initial_centers=read_only(initial),
        medoid_indices=None if medoids is None else read_only(medoids.source_rows(blocks.lengths)),
        details=pipeline.report(None, len(source_rows)),
        init=init,
        refine=refine,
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
