"""`qframe.run`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from qframe import _input, _sparse
from qframe._contract import EFFORTS, METRICS
from qframe._fit import fit
from qframe._pipeline import Plan
from qframe._request import Request
from qframe._result import Result
from qframe._util import checks
from qframe._util.progress import Progress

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
    X : shape (n, d). An array-like, a data frame, a SciPy sparse matrix, or a Dask array or frame
        (then `labels` is a lazy Dask array). It is never changed.
    n_clusters : how many clusters; None finds that from the data.
    init : an initializer's name (see `qframe.plugins()`), a callable, or an array of centres.
    refine : a refiner's name, a callable, a list of them to chain, or None to keep the start.
    metric : "euclidean" or "cosine"; with "kmedoids" also "manhattan", "haversine" (latitude and
        longitude in degrees, distances in kilometres) and "precomputed".
    sample_weight : shape (n,). A weight of 2 counts a row twice; rows of weight 0 get a label
        but affect nothing.
    standardize : cluster on columns of mean 0 and variance 1, measured without any few isolated
        far cells. Centres stay in the units of `X`.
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
    request = Request(
        plan=Plan.of(init, refine, init_options, refine_options),
        init=init,
        n_clusters=None if n_clusters is None else checks.integer("n_clusters", n_clusters),
        max_clusters=None if max_clusters is None else checks.integer("max_clusters", max_clusters),
        metric=checks.choice("metric", metric, METRICS),
        effort=checks.choice("effort", effort, EFFORTS),
        standardize=checks.flag("standardize", standardize),
        sample_weight=sample_weight,
        seed=checks.seed(random_state),
        n_threads=None if n_threads is None else checks.threads(n_threads),
    )
    request.check(_sparse.is_sparse(X))
    with Progress(progress) as reporter:
        if not _input.is_dask(X):
            return fit(X, request, reporter)
        from qframe import _dask

        return _dask.fit(X, request, reporter)
