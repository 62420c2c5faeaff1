"""What the metrics without a mean ask of the rows."""

import numpy as np

from qframe import _native
from qframe._data import names
from qframe.typing import Floats, Indices, Rows

# A precomputed distance may miss zero by this share of a typical one, as `1 - correlation` does.
_ROUNDING = 1e-6


def check_rows(metric: str, rows: Rows, n_threads: int, *, fitting: bool) -> None:
    """Refuse rows that make no sense under `metric`."""
    if metric == "haversine":
        _check_places(rows, n_threads)
    elif metric == "precomputed":
        _check_distances(rows, n_threads, fitting)


def _check_places(rows: Rows, n_threads: int) -> None:
    if rows.shape[1] != 2:
        raise ValueError(
            "the haversine metric needs two columns, latitude and longitude in degrees, "
            f"but X has {rows.shape[1]}"
        )
    least, most = _native.extremes(rows, n_threads)
    for column, name, limit in ((0, "latitude", 90), (1, "longitude", 360)):
        if max(-least[column], most[column]) > limit:
            row = (np.abs(rows[:, column]) > limit).argmax()
            raise ValueError(
                f"row {row} of X has the {name} {rows[row, column]}, outside -{limit} to {limit}; "
                "the haversine metric takes latitude and then longitude, in degrees"
            )


def _check_distances(rows: Rows, n_threads: int, fitting: bool) -> None:
    if fitting and rows.shape[0] != rows.shape[1]:
        raise ValueError(f"a precomputed distance matrix must be square, but X is {rows.shape}")
    least = _native.extremes(rows, n_threads)[0].min()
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
    if len(columns) == 2 and names.is_longitude(columns[0]) and names.is_latitude(columns[1]):
        raise ValueError(
            "the haversine metric takes latitude and then longitude, but the columns of X are "
            f"{columns[0]!r} and {columns[1]!r}; swap them"
        )
