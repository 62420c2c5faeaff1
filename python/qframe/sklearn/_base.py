"""What the estimators share: scikit-learn's conventions around `qframe.run`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from qframe import Problem, Result, _input, _metrics, _native, kernels, run
from qframe._contract import MEAN_METRICS
from qframe._model import Model
from qframe._pipeline import Plan
from qframe._util import checks
from qframe.sklearn._init import from_sklearn_init, is_sklearn_init
from qframe.sklearn._rows import Input, read
from qframe.typing import Labels, Rows


class Estimator(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
    ABC,
):
    random_state: Any
    n_threads: int | None

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """The arguments of `qframe.run` that the parameters stand for."""

    def _n_starts(self) -> int:
        return 1

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        self._fit(X, sample_weight)
        return self

    def fit_predict(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Labels:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Rows:
        """Fit, and return the distance from each row to each centre."""
        given = self._fit(X, sample_weight)
        return self._transform(self._model(), given)

    def predict(self, X: Any) -> Labels:
        """The nearest centre of each row, shape (n,)."""
        return self._model().predict(read(self, X, reset=False).rows, self.n_threads)

    def transform(self, X: Any) -> Rows:
        """The distance from each row to each centre, shape (n, k), in the float width of `X`."""
        return self._transform(self._model(), read(self, X, reset=False))

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the objective on `X`, with each row at its nearest centre."""
        model, threads = self._model(), checks.threads(self.n_threads)
        rows = model.prepare(read(self, X, reset=False).rows, threads)
        weights = None
        if sample_weight is not None:
            weights = _input.read_weights(sample_weight, rows.shape[0])
        dataset = _native.Dataset(rows, weights, model.metric == "cosine", threads)
        problem = Problem(dataset, metric=model.metric, n_threads=threads)
        squared = self.result_.medoid_indices is None
        return -kernels.assign(problem, model.centers, squared=squared).inertia

    def _transform(self, model: Model, given: Input) -> Rows:
        return model.transform(given.rows, self.n_threads, given.dtype)

    def _run_arguments(self) -> dict[str, Any]:
        arguments = self._arguments()
        if is_sklearn_init(arguments["init"]):
            arguments["init"] = from_sklearn_init(arguments["init"])
        return arguments

    def _takes_sparse(self) -> bool:
        try:
            given = {"refine": "kmeans", "metric": "euclidean"} | self._run_arguments()
            options = (given.get("init_options"), given.get("refine_options"))
            plan = Plan.of(given["init"], given["refine"], *options)
            plan.check(given["metric"], weighted=False, sparse=True)
        except (TypeError, ValueError):
            return False
        return given["metric"] in MEAN_METRICS and not given.get("standardize")

    def _fit(self, X: Any, sample_weight: ArrayLike | None) -> Input:
        self.__dict__.pop("result_", None)
        given, arguments = read(self, X, reset=True), self._run_arguments()
        if hasattr(self, "feature_names_in_") and arguments.get("metric") == "haversine":
            _metrics.check_place_names(tuple(self.feature_names_in_))
        arguments |= {"sample_weight": sample_weight, "n_threads": self.n_threads}
        # None means NumPy's global generator here, so that `np.random.seed` has its usual effect.
        state = check_random_state(None) if self.random_state is None else self.random_state
        seed, n_starts = checks.seed(state), self._n_starts()
        best = run(given.rows, **arguments, random_state=seed)
        # Objectives compare only at one k, so later starts keep the first one's.
        arguments["n_clusters"] = best.n_clusters
        for start in range(1, n_starts):
            other = run(given.rows, **arguments, random_state=seed + (start << 32))
            best = other if other.inertia < best.inertia else best
        self._keep(best, given)
        return given

    def _keep(self, result: Result, given: Input) -> None:
        if hasattr(self, "feature_names_in_"):
            named = replace(result._model, columns=tuple(self.feature_names_in_))
            result = replace(result, _model=named)
        self.result_ = result
        self.labels_ = result.labels.copy()
        centers, medoids = result.centers, result.medoid_indices
        if medoids is not None:
            # The rows themselves, also under the cosine metric, where `centers` has unit length.
            centers = _input.read_centers(given.rows[medoids], centers.shape[1])
        self.cluster_centers_ = centers.astype(given.dtype)
        self.inertia_ = result.inertia
        self.n_iter_ = result.n_iter
        self.n_clusters_ = result.n_clusters
        self.medoid_indices_ = None if medoids is None else medoids.copy()
        self._fitted_centers = self.cluster_centers_.tobytes()

    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        model, centers = self.result_._model, np.asarray(self.cluster_centers_)
        if centers.tobytes() == self._fitted_centers:
            return model
        # Code written for scikit-learn sorts or replaces the centres, and expects that to count.
        centers = _input.read_centers(centers, self.n_features_in_, "cluster_centers_")
        if model.scaling is not None:
            centers = model.scaling.place(centers)
        if model.metric == "cosine":
            centers /= np.linalg.norm(centers, axis=1, keepdims=True)
        return replace(model, centers=centers)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.pairwise = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.sparse = self._takes_sparse()
        return tags
