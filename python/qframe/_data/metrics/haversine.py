"""Great-circle kilometres between places in degrees."""

from typing import Any

import numpy as np

from qframe import _native
from qframe._data import names
from qframe._data.metrics.base import Metric
from qframe._util.errors import InputError
from qframe.typing import Floats, Rows

EARTH_RADIUS_KM = 6371.0088
# The name of each column, and its largest magnitude in degrees.
COORDINATES = (("latitude", 90), ("longitude", 360))


class Haversine(Metric):
    geographic = True

    def embed(self, problem: Any) -> Floats:
        return _native.unit_vectors(problem)

    def from_embedding(self, points: Floats) -> Floats:
        x, y, z = points.T
        angles = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return np.asarray(np.degrees(angles))

    def check_rows(self, rows: Rows, n_threads: int, *, fitting: bool) -> None:
        if rows.shape[1] != 2:
            raise InputError.of(
                "the haversine metric needs two columns, latitude and longitude, "
                "but {X} has {count}",
                count=rows.shape[1],
            )
        low, high = _native.extremes(rows, n_threads)
        for column, (name, limit) in enumerate(COORDINATES):
            if max(-low[column], high[column]) > limit:
                row = int((np.abs(rows[:, column]) > limit).argmax())
                message = (
                    "{row} of {X} has the {name} {value}, outside -{limit} to {limit}; "
                    "the haversine metric takes latitude and then longitude, in degrees"
                )
                value = rows[row, column]
                raise InputError.of(
                    message, row=row, column=column, name=name, value=value, limit=limit
                )

    def check_columns(self, columns: tuple[str, ...]) -> None:
        # Maps put longitude first, and most longitudes would pass for latitudes.
        if len(columns) == 2 and names.is_longitude(columns[0]) and names.is_latitude(columns[1]):
            message = (
                "the haversine metric takes latitude and then longitude, but the columns of {X} "
                "are {first!r} and {second!r}; swap them"
            )
            raise InputError.of(message, first=columns[0], second=columns[1])

    def pair_cost(self, n_columns: int) -> int:
        return 40


HAVERSINE = Haversine(
    None, name="haversine", triangle_inequality=True, scalable=False, unit="kilometres"
)
