"""A run on rows that this process can address: an array, a frame or a sparse matrix."""

from typing import Any

import numpy as np

from qframe import _input, _metrics, _native, _sparse
from qframe._contract import Problem
from qframe._finish import finish
from qframe._input import read_only
from qframe._model import Model
from qframe._pipeline import Pipeline
from qframe._request import Request
from qframe._result import Result, Training
from qframe._scaling import Scaling, bulk_moments
from qframe._util import checks
from qframe._util.progress import Progress
from qframe.typing import Floats, Indices, Rows


def fit(X: Any, request: Request, progress: Progress) -> Result:
    plan, metric, threads = request.plan, request.metric, checks.threads(request.n_threads)
    rows, columns = _input.read(X)
    if columns is not None and metric == "haversine":
        _metrics.check_place_names(columns)
    weights = request.sample_weight
    training = Training(
        rows, None if weights is None else _input.read_weights(weights, rows.shape[0])
    )
    given = request.given_centers(columns, rows.shape[1])
    k = request.count_clusters(given, rows.shape[0])
    if not isinstance(rows, np.ndarray):
        _sparse.check_room_for_centers(rows.shape, k)
    dataset, scaling, kept = prepare(training, metric, request.standardize, threads)
    if given is not None and scaling is not None:
        given = scaling.place(given)
    if given is not None and metric == "precomputed":
        given = _given_rows(rows, given, kept)

    problem = Problem(
        dataset, k, request.max_clusters, metric, request.effort, request.seed, threads
    )
    pipeline = Pipeline(problem, progress)
    start = pipeline.start(plan.initializer, given)
    outcome = pipeline.refine(plan.refiners, start)
    as_given = given is not None and len(given) == len(start.centers)
    found = finish(
        problem, outcome, renumber=not as_given, reseed=bool(plan.refiners) or not as_given
    )

    centers, labels, medoids = found.centers, found.labels, found.medoids
    initial = start.centers if found.origins is None else start.centers[found.origins]
    if kept is not None and medoids is not None:
        medoids = kept[medoids]
    fitted = centers
    if metric == "precomputed":
        own, first = (c.argmin(axis=1) for c in (centers, initial))
        if kept is not None:
            own, first = kept[own], kept[first]
        fitted = _metrics.as_centers(rows, own)
        centers, initial = rows[own].astype(float), rows[first].astype(float)
    model = Model(read_only(fitted), metric, scaling, columns)
    if kept is not None:
        labels = model.predict(rows, threads)
        labels[kept] = found.labels
    if scaling is not None:
        centers = scaling.undo(centers) if medoids is None else rows[medoids].astype(float)
        initial = scaling.undo(initial)
    init, refine = request.names
    return Result(
        labels=read_only(labels),
        centers=read_only(centers),
        sizes=read_only(found.sizes),
        inertia=found.inertia,
        n_iter=outcome.n_iter,
        converged=outcome.converged,
        initial_centers=read_only(initial),
        medoid_indices=None if medoids is None else read_only(medoids),
        details=pipeline.report(kept, rows.shape[0]),
        init=init,
        refine=refine,
        _model=model,
        _training=training,
    )


def _given_rows(distances: Rows, given: Floats, kept: Indices | None) -> Floats:
    """Given centres as the stages know them. A copy of a row of the matrix stands for that row."""
    for center in given:
        for row in np.flatnonzero(center == center.min()):
            if np.array_equal(distances[row], center):
                center[:] = _metrics.as_centers(distances, np.array([row]))[0]
                break
    return given if kept is None else np.ascontiguousarray(given[:, kept])


def prepare(
    training: Training, metric: str, standardize: bool, threads: int
) -> tuple[_native.Dataset, Scaling | None, Indices | None]:
    """The rows that stages see, their scaling, and which rows they are if not all."""
    rows, weights = training.rows, training.weights
    spherical = metric == "cosine" and not standardize
    dataset = _native.Dataset(rows, weights, spherical, threads)
    _metrics.check_rows(metric, rows, threads, fitting=True)
    kept = scaling = None
    # Leaving weightless rows out here means that no plugin can be swayed by them.
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        rows, weights = _input.take(rows, kept, rows.dtype), weights[kept]
        if metric == "precomputed":
            rows = np.ascontiguousarray(rows[:, kept])
        dataset = _native.Dataset(rows, weights, spherical, threads)
    if standardize:
        unscaled = Problem(dataset, n_threads=threads)
        # Refuses a spread too small to square, which would pass for constant columns.
        _native.distinct_rows(unscaled, 2)
        scaling = Scaling.from_moments(*bulk_moments(unscaled))
        dataset = _native.Dataset(
            scaling.apply(rows, threads), weights, metric == "cosine", threads
        )
    return dataset, scaling, kept
