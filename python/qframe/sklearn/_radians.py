"""scikit-learn's haversine metric takes radians, where `qframe.run` takes degrees."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qframe._data.metrics.haversine import COORDINATES
from qframe._util.errors import InputError
from qframe.typing import Rows

_LIMITS = np.array([limit for _, limit in COORDINATES])
# A pole in float32 lies this far past its limit.
_ROUNDING = 1 + 1e-6


def init_in_degrees(init: Callable[..., Any]) -> Callable[..., Any]:
    """A callable `init` of scikit-learn's form, which takes and gives radians, for `qframe.run`."""

    def converted(X: Rows, n_clusters: int, random_state: Any) -> Rows:
        return to_degrees(np.asarray(init(np.radians(X), n_clusters, random_state=random_state)))

    converted.__name__ = getattr(init, "__name__", type(init).__name__)
    return converted


def to_degrees(places: Rows, name: str = "X") -> Rows:
    """Rows that are not places, or not finite, are passed on for qframe to refuse."""
    if not isinstance(places, np.ndarray) or places.shape[1:] != (2,):
        return places
    degrees = np.degrees(places, dtype=np.float64)
    if not np.isfinite(degrees).all():
        return degrees
    if (beyond := np.abs(degrees) > _LIMITS * _ROUNDING).any():
        row, column = divmod(int(beyond.argmax()), 2)
        message = (
            "{row} of {parameter} has the {coordinate} {value}, which is too large; KMedoids takes "
            "latitude and then longitude in radians, as scikit-learn does, so convert degrees with "
            "numpy.radians or, if longitude is first, swap them"
        )
        fields = {"coordinate": COORDINATES[column][0], "value": places[row, column]}
        raise InputError.of(message, parameter=name, row=row, column=column, **fields)
    return degrees.clip(-_LIMITS, _LIMITS, out=degrees)
