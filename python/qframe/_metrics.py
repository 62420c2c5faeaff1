"""What the metrics without a mean need: checks on the rows, and coordinates for initializers."""

import re
from collections.abc import Callable

import numpy as np

from qframe import _native
from qframe._contract import Problem
from qframe._types import Floats, Indices, Rows

_LANDMARKS = 128
_MOST_AXES = 64
# A precomputed distance may miss zero by this share of a typical one, as `1 - correlation` does.
_ROUNDING = 1e-6
_LATITUDE = {"lat", "latitude"}
_LONGITUDE = {"lng", "lon", "long", "longitude"}
_WORD_START = re.compile("(?<=[a-z])(?=[A-Z])")


def check_rows(metric: str, rows: Rows, *, fitting: bool) -> None:
    """Refuse rows that make no sense under `metric`."""
    if metric == "haversine":
        _check_places(rows)
    elif metric == "precomputed":
        _check_distances(rows, fitting)


def _check_places(rows: Rows) -> None:
    if rows.shape[1] != 2:
        raise ValueError(
            "the haversine metric needs two columns, latitude and longitude in degrees, "
            f"but X has {rows.shape[1]}"
        )
    for column, name, limit in ((0, "latitude", 90), (1, "longitude", 360)):
        if (outside := np.abs(rows[:, column]) > limit).any():
            row = outside.argmax()
            raise ValueError(
                f"row {row} of X has the {name} {rows[row, column]}, outside -{limit} to {limit}; "
                "the haversine metric takes latitude and then longitude, in degrees"
            )


def _check_distances(rows: Rows, fitting: bool) -> None:
    if fitting and rows.shape[0] != rows.shape[1]:
        raise ValueError(f"a precomputed distance matrix must be square, but X is {rows.shape}")
    least = rows.min()
    if least >= 0 and not (fitting and rows.diagonal().any()):
        return
    slack = _ROUNDING * np.median(np.abs(rows[0]))
    if least < -slack:
        row, column = np.unravel_index(rows.argmin(), rows.shape)
        raise ValueError(
            f"X holds {least} at row {row}, column {column}; "
            "precomputed distances cannot be negative"
        )
    if fitting and rows.diagonal().max() > slack:
        row = rows.diagonal().argmax()
        raise ValueError(
            f"X holds {rows[row, row]} at row {row}, column {row}; a precomputed matrix must "
            "hold distances, not similarities, so its diagonal must be zero"
        )


def as_centers(distances: Rows, rows: Indices) -> Floats:
    """The centres that stand for these rows of a precomputed matrix.

    A centre is a copy of its row, and is known by the first column of least value. Where another
    point at distance zero comes first, the centre's own column is lowered.
    """
    centers = distances[rows].astype(np.float64)
    mistaken = np.flatnonzero(centers.argmin(axis=1) != rows)
    centers[mistaken, rows[mistaken]] = -1 - 2 * np.abs(centers[mistaken].min(axis=1))
    return centers


def check_place_names(columns: tuple[str, ...]) -> None:
    """Refuse the order that maps use. Most longitudes would pass for latitudes."""
    words = [set(re.findall("[a-z]+", _WORD_START.sub(" ", name).lower())) for name in columns]
    if len(words) == 2 and words[0] & _LONGITUDE and words[1] & _LATITUDE:
        raise ValueError(
            "the haversine metric takes latitude and then longitude, but the columns of X are "
            f"{columns[0]!r} and {columns[1]!r}; swap them"
        )


def coordinates(problem: Problem) -> tuple[Problem, Callable[[Floats], Floats]]:
    """A Euclidean stand-in for `problem`, and the way from its centres to those of `problem`."""
    if problem.metric == "manhattan":
        return problem.replace(metric="euclidean"), lambda centers: centers
    if problem.metric == "haversine":
        vectors = _unit_vectors(problem.X)
        return problem.with_rows(vectors, problem.sample_weight, "euclidean"), _places
    stand_in = problem.with_rows(_embed(problem), problem.sample_weight, "euclidean")
    return stand_in, lambda centers: _native.take_rows(
        problem, _native.nearest_rows(stand_in, centers)
    )


def _unit_vectors(places: Rows) -> Floats:
    latitude, longitude = np.radians(places.T, dtype=float)
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )


def _places(vectors: Floats) -> Floats:
    x, y, z = vectors.T
    places: Floats = np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))
    return places


def _embed(problem: Problem) -> Floats:
    """Points whose distances are close to the matrix's: classical scaling from a few landmarks."""
    landmarks = _landmarks(problem)
    squares = np.square(problem.X[:, landmarks], dtype=float)
    among = (squares[landmarks] + squares[landmarks].T) / 2
    means = among.mean(axis=0)
    values, vectors = np.linalg.eigh((means + means[:, None] - means.mean() - among) / 2)
    # Negative eigenvalues show how far from Euclidean the distances are; smaller axes are noise.
    noise = max(-values[0], 0) * 2 + values[-1] * 1e-14
    count = np.clip(np.count_nonzero(values > noise), 1, _MOST_AXES)
    if values[-1] <= 0:
        return np.sqrt(squares[:, :1])
    axes = vectors[:, ::-1][:, :count] / np.sqrt(values[::-1][:count])
    points: Floats = (means - squares) / 2 @ axes
    return points


def _landmarks(problem: Problem) -> list[int]:
    """Rows drawn in proportion to their distance from those before, so that no group is missed."""
    distances, chosen = problem.X, [0]
    gaps = np.maximum(distances[:, 0], 0, dtype=float)
    gaps[0] = 0
    while len(chosen) < max(_LANDMARKS, problem.n_clusters or 0) and gaps.any():
        chosen.append(int(problem.rng.choice(len(gaps), p=gaps / gaps.sum())))
        gaps = np.clip(distances[:, chosen[-1]], 0, gaps)
        gaps[chosen[-1]] = 0
    return chosen
