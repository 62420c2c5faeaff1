"""`qframe.run`: from the caller's input, through the stages, to a `Result`."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qframe import _checks, _input, _metrics, _native, _sparse
from qframe._contract import EFFORTS, MEAN_METRICS, METRICS, Problem
from qframe._finish import finish
from qframe._input import read_only
from qframe._model import Model, Scaling
from qframe._pipeline import Pipeline, Plan
from qframe._progress import Progress
from qframe._result import Result, Training
from qframe._types import Floats, Indices

_Refiner = str | Callable[..., Any]


def run(
    X: Any,
    n_clusters: int | None = None,
    *,
    init: str | Callable[..., Any] | ArrayLike = "auto",
    refine: _Refiner | Sequence[_Refiner] | None = "kmeans",
    metric: str = "euclidean",
    sample_weight: ArrayLike | None = None,
    standardize: bool = False,
    max_clusters: int | None = None,
    effort: str = "balanced",
    random_state: Any = 0,
    n_threads: int | None = None,
    progress: bool | Callable[[str, float], object] | None = None,
    init_options: Mapping[str, Any] | None = None,
    refine_options: Mapping[str, Any] | None = None,
) -> Result:
    """Cluster the rows of `X`.

    Parameters
    ----------
    X : array-like or data frame of shape (n, d). It is never changed.
    n_clusters : how many clusters; None finds that from the data.
    init : an initializer's name (see `qframe.plugins()`), a callable, or an array of centres.
    refine : a refiner's name, a callable, a list of them to chain, or None to keep the start.
    metric : "euclidean" or "cosine"; with "kmedoids" also "manhattan", "haversine" (latitude and
        longitude in degrees, distances in kilometres) and "precomputed".
    sample_weight : shape (n,). A weight of 2 counts a row twice; rows of weight 0 get a label
        but affect nothing.
    standardize : cluster on columns of mean 0 and variance 1. Centres stay in the units of `X`.
    max_clusters : the most clusters that may be found.
    effort : "fast", "balanced" or "best".
    random_state : an integer, a NumPy generator, or None for a fresh seed.
    n_threads : by default `QFRAME_NUM_THREADS`, else `OMP_NUM_THREADS`, else all cores. It never
        changes the result.
    progress : None shows a bar on a terminal or in a notebook after a second; True and False
        force that; a callable is called with the stage's name and its fraction done.
    init_options, refine_options : keyword arguments for the stages.

    Raises
    ------
    ValueError, TypeError : on bad input. `PluginError` names a stage that failed.
    """
    if _input.is_dask(X):
        arguments = dict(locals())
        from qframe import _dask

        return _dask.run(**arguments)
    metric = _checks.choice("metric", metric, METRICS)
    effort = _checks.choice("effort", effort, EFFORTS)
    threads, seed = _checks.threads(n_threads), _checks.seed(random_state)
    if _checks.flag("standardize", standardize) and metric in ("haversine", "precomputed"):
        raise ValueError(f"standardize=True has no meaning under the metric {metric!r}")
    plan = Plan.of(init, refine, init_options, refine_options)
    sparse = _sparse.is_sparse(X)
    if sparse and standardize:
        raise ValueError("standardize=True would make sparse X dense; scale its columns first")
    if sparse and metric not in MEAN_METRICS:
        raise TypeError(f"the metric {metric!r} needs dense input, but X is sparse")
    plan.check(metric, weighted=sample_weight is not None, sparse=sparse)

    with Progress(progress) as reporter:
        rows, columns = _input.read(X)
        weights = (
            None if sample_weight is None else _input.read_weights(sample_weight, rows.shape[0])
        )
        training = Training(rows, weights)
        given = None if plan.initializer else _read_start(init, columns, rows.shape[1])
        k, cap = _count_clusters(n_clusters, max_clusters, given, rows.shape[0])
        dataset, scaling, kept = _prepare(training, metric, standardize, threads)
        if given is not None and scaling is not None:
            given = (given - scaling.shift) / scaling.scale
        if given is not None and kept is not None and metric == "precomputed":
            given = np.ascontiguousarray(given[:, kept])

        problem = Problem(dataset, k, cap, metric, effort, seed, threads)
        pipeline = Pipeline(problem, reporter)
        start = pipeline.start(plan.initializer, given)
        outcome = pipeline.refine(plan.refiners, start)
        as_given = given is not None and len(given) == len(start.centers)
        found = finish(
            problem, outcome, renumber=not as_given, reseed=bool(plan.refiners) or not as_given
        )

    centers, labels, medoids = found.centers, found.labels, found.medoids
    initial = start.centers if found.origins is None else start.centers[found.origins]
    if kept is not None:
        medoids = None if medoids is None else kept[medoids]
        if metric == "precomputed":
            centers, initial = (
                rows[kept[c.argmin(axis=1)]].astype(float) for c in (centers, initial)
            )
    model = Model(read_only(centers), metric, scaling, columns)
    if kept is not None:
        labels = model.predict(rows, threads)
        labels[kept] = found.labels
    if scaling is not None:
        centers = scaling.undo(centers) if medoids is None else rows[medoids].astype(float)
        initial = scaling.undo(initial)
    return Result(
        labels=read_only(labels),
        centers=read_only(centers),
        sizes=read_only(found.sizes),
        inertia=found.inertia,
        n_iter=outcome.n_iter,
        converged=outcome.converged,
        initial_centers=read_only(initial),
        medoid_indices=None if medoids is None else read_only(medoids),
        details=_gather_details(pipeline, kept, rows.shape[0]),
        init=plan.initializer.stage.name if plan.initializer else "given",
        refine=tuple([step.stage.name for step in plan.refiners]),
        _model=model,
        _training=training,
    )


def _read_start(init: Any, columns: tuple[str, ...] | None, n_columns: int) -> Floats:
    if hasattr(init, "columns"):
        init, _ = _input.read(init, columns)
    return _input.read_centers(init, n_columns, "init")


def _count_clusters(
    n_clusters: Any, max_clusters: Any, given: Floats | None, n_rows: int
) -> tuple[int | None, int | None]:
    k = None if n_clusters is None else _checks.integer("n_clusters", n_clusters)
    cap = None if max_clusters is None else _checks.integer("max_clusters", max_clusters)
    if given is not None:
        if k not in (None, len(given)):
            raise ValueError(f"n_clusters is {k}, but init has {len(given)} centres")
        k = len(given)
    if k is not None and k > n_rows:
        raise ValueError(f"n_clusters is {k}, but X has only {n_rows} rows")
    if k is not None and cap is not None and k > cap:
        raise ValueError(f"n_clusters is {k}, which is more than max_clusters ({cap})")
    return k, cap


def _prepare(
    training: Training, metric: str, standardize: bool, threads: int
) -> tuple[_native.Dataset, Scaling | None, Indices | None]:
    """The rows that stages see, their scaling, and which rows they are if not all."""
    rows, weights = training.rows, training.weights
    spherical = metric == "cosine" and not standardize
    dataset = _native.Dataset(rows, weights, spherical, threads)
    _metrics.check_rows(metric, rows, fitting=True)
    kept = scaling = None
    # Leaving weightless rows out here means that no plugin can be swayed by them.
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        rows, weights = _input.take(rows, kept, rows.dtype), weights[kept]
        if metric == "precomputed":
            rows = np.ascontiguousarray(rows[:, kept])
        dataset = _native.Dataset(rows, weights, spherical, threads)
    if standardize:
        # Refuses a spread too small to square, which would pass for constant columns.
        _native.distinct_rows(Problem(dataset, n_threads=threads), 2)
        scaling = Scaling.fit(dataset, threads)
        dataset = _native.Dataset(
            scaling.apply(rows, threads), weights, metric == "cosine", threads
        )
    return dataset, scaling, kept


def _gather_details(
    pipeline: Pipeline, kept: Indices | None, n_rows: int
) -> Mapping[str, Mapping[str, Any]]:
    def for_every_row(values: NDArray[Any]) -> NDArray[Any]:
        if kept is None:
            return values
        full = np.zeros((n_rows, *values.shape[1:]), values.dtype)
        if values.dtype.kind == "f":
            full.fill(np.nan)
        full[kept] = values
        return full

    gathered = {}
    for stage, details in pipeline.details.items():
        entries = details | {n: for_every_row(v) for n, v in pipeline.row_details[stage].items()}
        frozen = {n: read_only(v) if isinstance(v, np.ndarray) else v for n, v in entries.items()}
        gathered[stage] = MappingProxyType(frozen)
    return MappingProxyType(gathered)
