"""Turns whatever holds the rows into an array that native code can read, copying only if needed."""

import os
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qframe import _native, _sparse
from qframe._numeric import check_shape, exact_float, real
from qframe.typing import Floats, Rows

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
            return _sparse.canonical(X, exact_float(real("X", np.empty(0, X.dtype)).dtype)), None
        from qframe import _frames

        if (frame := _frames.as_frame(X)) is not None:
            return _frames.read(frame, columns)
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
    array = real("X", array)
    return take(array, None, exact_float(array.dtype))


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
    weights = real("sample_weight", np.asarray(sample_weight)).astype(np.float64)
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
    array: Floats = real(name, centers).astype(np.float64, "C")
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
