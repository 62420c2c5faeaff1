"""Reads pandas, Polars and Arrow frames, through narwhals."""

import sys
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import Series
from numpy.typing import NDArray

from qframe._data import names as column_names
from qframe._data.arrays import check_shape, real
from qframe._util.errors import InputError, InputTypeError
from qframe.typing import Rows

# Fetching a column costs about as much as copying this many of its values.
_SHORT_ROWS = 10_000
_CACHED_VALUES = 1 << 15


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """`X` as a narwhals frame, if it has named columns: a frame's, or the fields of a struct."""
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(X, arrow.RecordBatch):
            X = arrow.Table.from_batches([X])
        elif isinstance(X, arrow.StructArray):
            X = arrow.chunked_array([X])
    found = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        raise InputTypeError.of("{X} is a lazy frame; collect it first")
    if isinstance(found, nw.Series) and isinstance(kind := found.dtype, nw.Struct):
        fields = {field.name: found.struct.field(field.name) for field in kind.fields}
        return nw.from_dict(fields, backend=found.implementation)
    return found if isinstance(found, nw.DataFrame) else None


def read(
    frame: nw.DataFrame[Any], wanted: Sequence[str] | None, may_be_empty: bool
) -> tuple[Rows, tuple[str, ...]]:
    """A copy of the `wanted` columns, or of all, and their names as text."""
    check_shape((len(frame) or may_be_empty, len(frame.columns)), frame)
    own = tuple(map(str, frame.columns))
    names = own if wanted is None else tuple(wanted)
    places = column_names.find(own, names)
    if not len(frame):
        return np.empty((0, len(names))), names
    rows = _values(frame if names == own else frame[:, places])
    if np.isnan(rows.min()):
        row, column = divmod(int(np.isnan(rows).argmax()), len(names))
        message = (
            "{X} holds a missing value (NaN) at {row}, column {column} ({name!r}); "
            "every value must be finite"
        )
        raise InputError.of(message, row=row, column=column, name=names[column])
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
        message = "the columns {names} are not numeric; drop or encode them"
        raise InputTypeError.of(message, parameter="X", names=other)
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
