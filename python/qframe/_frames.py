"""Reads pandas, Polars and Arrow frames, through narwhals."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import Series
from numpy.typing import NDArray

from qframe._numeric import check_shape, real
from qframe.typing import Rows

# Fetching a column costs about as much as copying this many of its values.
_SHORT_ROWS = 10_000
_CACHED_VALUES = 1 << 15


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """`X` as a narwhals frame, if it is a frame."""
    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame; collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def read(frame: nw.DataFrame[Any], wanted: Sequence[str] | None) -> tuple[Rows, tuple[str, ...]]:
    """A copy of the `wanted` columns, or of all, and their names as text."""
    check_shape(frame.shape, frame)
    own = [str(name) for name in frame.columns]
    names = tuple(own if wanted is None else wanted)
    counts = Counter(own)
    if missing := [name for name in names if not counts[name]]:
        raise ValueError(f"X lacks the columns {missing}, which the model was fitted on")
    if repeated := [name for name in names if counts[name] > 1]:
        raise ValueError(f"X has more than one column named {repeated[0]!r}")
    if names != tuple(own):
        places = {name: place for place, name in enumerate(own)}
        frame = frame[:, [places[name] for name in names]]
    rows = _values(frame)
    if np.isnan(rows.min()):
        row, column = np.unravel_index(np.isnan(rows).argmax(), rows.shape)
        raise ValueError(
            f"X holds a missing value (NaN) at row {row}, column {column} ({names[column]!r}); "
            "every value must be finite"
        )
    return rows, names


def _values(frame: nw.DataFrame[Any]) -> Rows:
    kinds = set(frame.schema.values())
    rows = np.empty(frame.shape, np.float32 if kinds == {nw.Float32()} else np.float64)
    if len(frame) <= _SHORT_ROWS and len(kinds) == 1 and kinds.pop().is_float():
        # Columns that pandas keeps in Arrow come as objects, and go the long way.
        whole = frame.to_numpy()
        if whole.dtype.kind == "f":
            rows[:] = whole
            return rows
    columns = {column.name: _numbers(column) for column in frame.iter_columns()}
    arrays = [array for array in columns.values() if array is not None]
    if other := [name for name, array in columns.items() if array is None]:
        raise TypeError(f"the columns {other} are not numeric; drop or encode them")
    # Short blocks keep the strided writes in the cache.
    step = max(256, _CACHED_VALUES // len(arrays))
    for start in range(0, len(rows), step):
        for index, array in enumerate(arrays):
            rows[start : start + step, index] = array[start : start + step]
    return rows


def _numbers(column: Series[Any]) -> NDArray[Any] | None:
    """A column's values with NaN for the missing ones, or None if they are not numbers."""
    kind = column.dtype
    if kind in (nw.Boolean, nw.Decimal, nw.Int128, nw.UInt128):
        column = column.cast(nw.Float64)
    # Unknown covers the sparse, big-endian and long double columns of pandas.
    elif not (kind.is_numeric() or kind in (nw.Object, nw.Unknown)):
        return None
    try:
        return real("X", column.to_numpy())
    except TypeError:
        return None
