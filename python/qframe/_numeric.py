"""Checks that an array is a table of real numbers."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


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
        raise ValueError(
            f"X must be 2-D (rows by columns), but it is {len(shape)}-D: {shape}; reshape it with "
            f"X.reshape(-1, {shape[-1]}) to cluster an image's pixels, or X.reshape(len(X), -1) "
            "to cluster whole images"
        )


def real(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """`array` with a boolean, integer or float dtype, or an error that says what it holds."""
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


def exact_float(dtype: np.dtype[Any]) -> DTypeLike:
    """The narrower of float32 and float64 that holds every value of `dtype`."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64
