"""Checks on a metric. The subject is the `kmedoids` refiner under it."""

import numpy as np

from qframe import Result
from qframe.testing._details import require_survives_saving
from qframe.testing._samples import Array, groups
from qframe.testing._subject import Subject, require, require_identical, rule

_ROUNDING = 1e-6


def _fit(subject: Subject, n_rows: int, k: int) -> tuple[Array, Result]:
    # Positive, so that they suit metrics on counts and shares too.
    X = groups(n_rows, 4, n_columns=4, spread=0.2).X + 2
    return X, subject.run(X, k)


def _all_distances(subject: Subject) -> tuple[Array, Array]:
    """A few rows, and the distances between them."""
    X, result = _fit(subject, 30, 30)
    return X, result.transform(X)[:, np.argsort(np.asarray(result.medoid_indices))]


@rule(any_metric=True)
def zero_and_symmetric(subject: Subject) -> None:
    distances = _all_distances(subject)[1]
    slack = _ROUNDING * distances.max()
    require(distances.diagonal().max() <= slack, "a row is not at distance zero from itself")
    require(np.abs(distances - distances.T).max() <= slack, "distances differ by direction")


@rule(
    lambda subject: subject.own_metric and subject.own_metric.triangle_inequality, any_metric=True
)
def triangle_inequality(subject: Subject) -> None:
    distances = _all_distances(subject)[1]
    detours = (distances[:, :, None] + distances[None]).min(axis=1)
    require((distances <= detours * (1 + _ROUNDING)).all(), "a detour is shorter than the distance")


@rule(any_metric=True)
def independent_rows(subject: Subject) -> None:
    X, result = _fit(subject, 100, 4)
    alone = np.vstack([result.transform(row[None]) for row in X])
    require(np.allclose(alone, result.transform(X)), "a distance depends on the other rows")


@rule(any_metric=True)
def finds_medoids(subject: Subject) -> None:
    X, result = _fit(subject, 400, 4)
    require(np.isclose(result.inertia, result.transform(X).min(axis=1).sum()), "the inertia is off")
    require_identical(result, subject.run(X, 4, n_threads=3), "a second run, on 3 threads,")
    installed = isinstance(subject.metric, str)
    require_survives_saving(result, X, installed=installed)
