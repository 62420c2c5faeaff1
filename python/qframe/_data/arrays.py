"""Turns array-likes into rows that native code can read, copying only if needed."""

import os
import tempfile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qframe import _native
from qframe._util.errors import InputError, InputTypeError
from qframe.typing import Rows

_NATIVE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
_BLOCK_VALUES = 1 << 20
# A converted copy of a memory-mapped array goes to a temporary file from this size on.
_SPILL_BYTES = 64 << 20


def read(X: Any, may_be_empty: bool = False) -> Rows:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError.of("{X} must have rows of equal length: {cause}", cause=error) from None
    if array.ndim != 2 or not array.size:
        if may_be_empty and array.shape[:1] == (0,) and array.ndim < 3:
            return np.empty(array.shape)
        check_shape(array.shape, X)
    if array is not X and np.ma.is_masked(X):
        row, column = np.argwhere(np.ma.getmaskarray(X))[0].tolist()
        message = "{X} has a masked entry at {row}, column {column}"
        raise InputError.of(message, row=row, column=column)
    if array.dtype in _NATIVE_DTYPES and array.flags.c_contiguous and array.flags.aligned:
        return array
    array = real("X", array)
    return take(array, None, exact_float(array.dtype))


def check_shape(shape: tuple[int, ...], X: Any) -> None:
    if len(shape) == 0:
        message = "{X} must be a 2-D array or a data frame, not {kind}"
        raise InputTypeError.of(message, kind=type(X).__name__)
    if 0 in shape[:2]:
        missing = "rows" if shape[0] == 0 else "columns"
        raise InputError.of("{X} is empty: it has no {missing}", missing=missing)
    if len(shape) == 1:
        raise InputError.of(
            "{X} must be 2-D, but it is 1-D; reshape it with X.reshape(-1, 1) if it is one column, "
            "or X.reshape(1, -1) if it is one row"
        )
    if len(shape) > 2:
        raise InputError.of(
            "{X} must be 2-D (rows by columns), but it is {ndim}-D: {shape}; reshape it with "
            "X.reshape(-1, {last}) to cluster an image's pixels, or X.reshape(len(X), -1) "
            "to cluster whole images",
            ndim=len(shape),
            shape=shape,
            last=shape[-1],
        )


def real(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """`array` with a boolean, integer or float dtype, or an error that says what it holds."""
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        message = "{parameter} holds complex numbers; only real numbers are supported"
        raise InputError.of(message, parameter=name)
    fault = f"has dtype {array.dtype}; it must be numeric"
    if kind in "SUT" or (kind == "O" and any(isinstance(v, str | bytes) for v in array.flat)):
        fault = "holds text (strings); it must be numeric"
    elif kind == "O":
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            fault = f"must be numeric: {error}"
    raise InputTypeError.of("{parameter} {fault}", parameter=name, fault=fault)


def exact_float(dtype: np.dtype[Any]) -> DTypeLike:
    """The narrower of float32 and float64 that holds every value of `dtype`."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def take(array: NDArray[Any], rows: NDArray[Any] | None, dtype: DTypeLike) -> Rows:
    """Copy the given rows (all, for None) to a C-ordered array, a block at a time."""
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


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view of `array` that cannot be written through."""
    view = array.view()
    view.setflags(write=False)
    return view
