"""Euclidean coordinates on which any initializer can serve a metric that has no mean."""

import math
from collections.abc import Callable

import numpy as np

from qframe import _native
from qframe._contract import Problem
from qframe.typing import Floats

_FEWEST_LANDMARKS, _MOST_LANDMARKS = 24, 128
_MOST_AXES = 64


def coordinates(problem: Problem) -> tuple[Problem, Callable[[Floats], Floats]]:
    """A Euclidean stand-in for `problem`, and the way from its centres to those of `problem`."""
    if problem.metric == "manhattan":
        return problem.replace(metric="euclidean"), lambda centers: centers
    if problem.metric == "haversine":
        vectors = _native.unit_vectors(problem)
        return problem.with_rows(vectors, problem.sample_weight, "euclidean"), _places
    stand_in = problem.with_rows(_embed(problem), problem.sample_weight, "euclidean")
    return stand_in, lambda centers: _native.take_rows(
        problem, _native.nearest_rows(stand_in, centers)
    )


def _places(vectors: Floats) -> Floats:
    x, y, z = vectors.T
    places: Floats = np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))
    return places


def _embed(problem: Problem) -> Floats:
    """Points whose distances are close to the matrix's: classical scaling from a few landmarks."""
    count = min(max(2 * math.isqrt(problem.shape[0]), _FEWEST_LANDMARKS), _MOST_LANDMARKS)
    landmarks = _native.landmarks(problem, max(count, problem.n_clusters or 0), problem.seed)
    among = np.square(problem.X[np.ix_(landmarks, landmarks)], dtype=float)
    among = (among + among.T) / 2
    means = among.mean(axis=0)
    values, vectors = np.linalg.eigh((means + means[:, None] - means.mean() - among) / 2)
    if values[-1] <= 0:
        return problem.X[:, :1].astype(float)
    # Negative eigenvalues show how far from Euclidean the distances are; smaller axes are noise.
    noise = max(-values[0], 0) * 2 + values[-1] * 1e-14
    kept = min(max(np.count_nonzero(values > noise), 1), _MOST_AXES)
    axes = vectors.T[::-1][:kept] / (2 * np.sqrt(values[::-1][:kept, None]))
    return _native.triangulate(problem, landmarks, means.tolist(), np.ascontiguousarray(axes))
