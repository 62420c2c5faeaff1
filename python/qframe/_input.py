"""Turns whatever holds the rows into an array that native code can read, copying only if needed."""

import os
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qframe import _native, _sparse
from qframe._types import Floats, Rows

_NATIVE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
_PLAIN = (np.ndarray, list, tuple)
_BLOCK_VALUES = 1 << 20
# A converted copy of a memory-mapped array goes to a temporary file from this size on.
_SPILL_BYTES = 64 << 20
_WEIGHT_RANGE = (1e-15, 1e15)


def read(X: Any, columns: Sequence[str] | None = None) -> tuple[Rows, tuple[str, ...] | None]:
    """Return the rows of `X` and its column names, if it has any.

    A frame is read in the order of `columns` when that is given.
    """
    if not isinstance(X, _PLAIN):
        if _sparse.is_sparse(X):
            check_shape(X.shape, X)
            return _sparse.canonical(X, _exact_float(_real("X", np.empty(0, X.dtype)).dtype)), None
        import narwhals.stable.v2 as nw

        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return _read_frame(frame, columns)
        if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
            raise TypeError("X is a lazy frame; collect it first")
    return _read_array(X), None


def is_dask(X: Any) -> bool:
    """Whether `X` is a Dask collection, without importing Dask."""
    return (
        hasattr(X, "__dask_graph__")
        and "dask" in sys.modules
        and sys.modules["dask"].is_dask_collection(X)
    )


def _read_array(X: Any) -> Rows:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"X must have rows of equal length: {error}") from None
    check_shape(array.shape, X)
    if array is not X and np.ma.is_masked(X):
        row, column = np.argwhere(np.ma.getmaskarray(X))[0]
        raise ValueError(f"X has a masked entry at row {row}, column {column}")
    if array.dtype in _NATIVE_DTYPES and array.flags.c_contiguous and array.flags.aligned:
        return array
    array = _real("X", array)
    return take(array, None, _exact_float(array.dtype))


def check_shape(shape: tuple[int, ...], X: Any) -> None:
    if len(shape) == 0:
        raise TypeError(f"X must be a 2-D array or a data frame, not {type(X).__name__}")
    if 0 in shape[:2]:
        raise ValueError(f"X is empty: it has no {'rows' if shape[0] == 0 else 'columns'}")
    if len(shape) == 1:
        raise ValueError(
            "X must be 2-D, but it is 1-D; reshape it with X.reshape(-1, 1) if it is one column, "
            "or X.reshape(1, -1) if it is one row"
        )
    if len(shape) > 2:
        raise ValueError(f"X must be 2-D (rows by columns), but it is {len(shape)}-D: {shape}")


def _real(name: str, array: NDArray[Any]) -> NDArray[Any]:
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        raise ValueError(f"{name} holds complex numbers; only real numbers are supported")
    if kind in "SUT" or (kind == "O" and any(isinstance(v, str | bytes) for v in array.flat)):
        raise TypeError(f"{name} holds text (strings); it must be numeric")
    if kind == "O":
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"{name} must be numeric: {error}") from None
    raise TypeError(f"{name} has dtype {array.dtype}; it must be numeric")


def _exact_float(dtype: np.dtype[Any]) -> DTypeLike:
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def _read_frame(frame: Any, wanted: Sequence[str] | None) -> tuple[Rows, tuple[str, ...]]:
    import narwhals.stable.v2 as nw

    check_shape(frame.shape, frame)
    by_name = {str(name): name for name in frame.columns}
    names = tuple(by_name if wanted is None else wanted)
    if missing := [name for name in names if name not in by_name]:
        raise ValueError(f"X lacks the columns {missing}, which the model was fitted on")
    columns = [frame.get_column(by_name[name]) for name in names]
    if other := [c.name for c in columns if not (c.dtype.is_numeric() or c.dtype == nw.Boolean)]:
        raise TypeError(f"the columns {other} are not numeric; drop or encode them")
    narrow = all(column.dtype == nw.Float32 for column in columns)
    for index, column in enumerate(columns):
        if column.null_count():
            raise ValueError(
                f"X holds a missing value (NaN) at row {column.is_null().arg_true().item(0)}, "
                f"column {index} ({column.name!r}); every value must be finite"
            )
    arrays = [column.cast(nw.Float32 if narrow else nw.Float64).to_numpy() for column in columns]
    rows = np.empty((len(frame), len(names)), arrays[0].dtype)
    # Short blocks keep the strided writes in the cache.
    step = max(256, _BLOCK_VALUES // 32 // len(names))
    for start in range(0, len(rows), step):
        for index, array in enumerate(arrays):
            rows[start : start + step, index] = array[start : start + step]
    return rows, names


def take(array: NDArray[Any], rows: NDArray[Any] | None, dtype: DTypeLike) -> Rows:
    """Copy the given rows (all, for None) to a C-ordered array, a block at a time."""
    if _sparse.is_sparse(array):
        chosen: Rows = _sparse.canonical(array[rows], dtype)
        return chosen
    output = allocate((len(array if rows is None else rows), array.shape[1]), dtype, like=array)
    step = max(1, _BLOCK_VALUES // array.shape[1])
    for start in range(0, len(output), step):
        block = slice(start, start + step)
        output[block] = array[block if rows is None else rows[block]]
    return output


def allocate(shape: tuple[int, int], dtype: DTypeLike, like: NDArray[Any]) -> Rows:
    """Room for a converted copy of `like`: on disk if that is large and on disk itself."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    if size < _SPILL_BYTES or not _native.is_mapped(like):
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        # Claiming the space now turns a full disk into an error instead of a bus error.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """A checked float64 copy of the weights."""
    weights = _real("sample_weight", np.asarray(sample_weight)).astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    bad = ~(np.isfinite(weights) & (weights >= 0)) | np.ma.getmask(sample_weight)
    if bad.any():
        row = bad.argmax()
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {row} has {weights[row]}"
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be positive")
    if not _WEIGHT_RANGE[0] <= weights.max() <= _WEIGHT_RANGE[1]:
        raise ValueError(
            f"the largest sample_weight is {weights.max():g}, outside the supported range of "
            f"{_WEIGHT_RANGE[0]:g} to {_WEIGHT_RANGE[1]:g}; rescale the weights"
        )
    return weights


def read_centers(centers: Any, n_columns: int, name: str = "centers") -> Floats:
    """A float64 copy of some centres, of a checked shape. Native code checks their values."""
    if type(centers) is not np.ndarray:
        centers = centers.toarray() if _sparse.is_sparse(centers) else np.asarray(centers)
    array: Floats = _real(name, centers).astype(np.float64, "C")
    if array.size == 0:
        raise ValueError(f"{name} is empty: there are no centres")
    if array.ndim != 2 or array.shape[1] != n_columns:
        raise ValueError(f"{name} must have shape (k, {n_columns}), not {array.shape}")
    return array


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view of `array` that cannot be written through."""
    view = array.view()
    view.setflags(write=False)
    return view
