"""`qframe.run` on a Dask collection."""

from dataclasses import replace
from types import MappingProxyType
from typing import Any

import dask.array as da
import numpy as np

from qframe import _fit, _metrics, _native
from qframe._contract import Problem
from qframe._dask.blocks import Blocks, Threads
from qframe._dask.lazy import label
from qframe._dask.passes import Passes, Space
from qframe._dask.refine import Refinement, check
from qframe._dask.sample import Sample, draw
from qframe._dask.scaling import measure_scaling
from qframe._dask.state import State
from qframe._input import read_only
from qframe._model import Model
from qframe._pipeline import Pipeline
from qframe._request import Request
from qframe._result import Result, Training
from qframe._util import checks
from qframe._util.progress import Progress
from qframe.typing import Floats


def fit(X: Any, request: Request, progress: Progress) -> Result:
    """Sample the blocks, run the initializer on the sample, and refine over all blocks."""
    if request.metric == "precomputed":
        raise ValueError("a Dask collection must hold rows, not a precomputed distance matrix")
    for step in request.plan.refiners:
        check(step, request.effort)
    blocks = Blocks.of(X)
    if blocks.columns is not None and request.metric == "haversine":
        _metrics.check_place_names(blocks.columns)
    given = request.given_centers(blocks.columns, blocks.n_columns)
    k = request.count_clusters(given, sum(blocks.lengths) if blocks.lengths else None)
    passes, sample = _survey(blocks, request, k, progress)
    assert blocks.lengths is not None
    n_rows = sum(blocks.lengths)
    request.count_clusters(given, n_rows)
    if sample.holds_all(n_rows):
        result = _in_memory(blocks, sample, request, given, progress)
    else:
        result = _over_blocks(passes, sample, request, k, given, progress)
    report = {
        "passes": passes.count,
        "blocks": len(blocks.parts),
        "sample_rows": read_only(sample.source_rows(blocks.lengths)),
    }
    details = {**result.details, "dask": MappingProxyType(report)}
    return replace(result, details=MappingProxyType(details))


def _takes_weights(request: Request) -> bool:
    steps = (request.plan.initializer, *request.plan.refiners)
    return all(step.stage.capabilities.weights for step in steps if step is not None)


def _survey(
    blocks: Blocks, request: Request, k: int | None, progress: Progress
) -> tuple[Passes, Sample]:
    """The passes that come before any stage: for the lengths, the scaling and the sample."""
    threads = Threads(request.n_threads, len(blocks.parts))
    passes, report = Passes(blocks, Space(request.metric, None, threads)), progress.of("sample")
    report(0.0)
    if request.sample_weight is not None:
        passes.weigh(request.sample_weight)
    if request.standardize:
        passes.space = replace(passes.space, scaling=measure_scaling(passes))
        report(0.5)
    sample = draw(passes, k, request.effort, request.seed, weighted=_takes_weights(request))
    report(1.0)
    return passes, sample


def _in_memory(
    blocks: Blocks, sample: Sample, request: Request, given: Floats | None, progress: Progress
) -> Result:
    """A sample that holds every row makes further passes needless."""
    weights = None if request.sample_weight is None else sample.weights
    result = _fit.fit(sample.rows, replace(request, init=given, sample_weight=weights), progress)
    labels = da.from_array(result.labels, (blocks.lengths,), name=False)
    return replace(result, labels=labels, _model=replace(result._model, columns=blocks.columns))


def _over_blocks(
    passes: Passes,
    sample: Sample,
    request: Request,
    k: int | None,
    given: Floats | None,
    progress: Progress,
) -> Result:
    plan, blocks, scaling = request.plan, passes.blocks, passes.space.scaling
    if given is not None and scaling is not None:
        given = scaling.place(given)
    dataset = _dataset(sample, passes.space, _takes_weights(request))
    settings = (request.metric, request.effort, request.seed, checks.threads(request.n_threads))
    pipeline = Pipeline(Problem(dataset, k, request.max_clusters, *settings), progress)
    start = pipeline.start(plan.initializer, given).centers
    as_given = given is not None and len(given) == len(start)
    refinement = Refinement(passes, sample, pipeline, as_given)
    state = State(start, np.arange(len(start)))
    for step in plan.refiners:
        state = refinement.apply(step, state)
    state = refinement.finish(state, reseed=bool(plan.refiners) or not as_given)

    assert state.totals is not None
    assert blocks.lengths is not None
    model = Model(read_only(state.centers), request.metric, scaling, blocks.columns)
    centers, initial, medoids = state.centers, start[state.origins], state.medoids
    if scaling is not None:
        centers = scaling.undo(centers) if medoids is None else medoids.rows.astype(float)
        initial = scaling.undo(initial)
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
        details=pipeline.report(None, len(sample.rows)),
        init=init,
        refine=refine,
        _model=model,
        _training=Training(sample.rows, sample.weights, sample.source_rows(blocks.lengths)),
    )


def _dataset(sample: Sample, space: Space, weighted: bool) -> _native.Dataset:
    """The sample as stages see it."""
    if space.scaling is not None:
        # Refuses a spread too small to square, which would pass for constant columns.
        unscaled = replace(space, metric="euclidean", scaling=None)
        _native.distinct_rows(unscaled.problem(sample.rows, None)[0], 2)
    # A sample is only as much evidence as it has rows, however many they stand for.
    weights = sample.weights if sample.whole else sample.weights / sample.weights.mean()
    alike = not weighted or (weights == 1).all()
    return space.problem(sample.rows, None if alike else weights)[0].dataset
