"""Reads `X` by scikit-learn's rules. Its values are left for qframe to check."""

import sys
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import validate_data

from qframe._data import arrays, frames
from qframe._data.lazy import check_row_order
from qframe.typing import Rows


class Input(NamedTuple):
    """Dense or CSR rows, and the float type that scikit-learn would answer in."""

    rows: Rows
    dtype: type[np.floating[Any]]


def read(estimator: Any, X: Any, *, reset: bool) -> Input:
    """Record the names and the number of the columns if `reset`, or else check them."""
    array = _as_numbers(X)
    if array is None:
        check_row_order("X", X)
        if not hasattr(X, "columns") and (frame := frames.as_frame(X)) is not None:
            X = frame.to_native()  # scikit-learn would not see the names of a struct's fields.
        if np.ma.is_masked(X):
            arrays.read(X)  # Refuses it; scikit-learn would drop the mask.
        form = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}
        array = validate_data(estimator, X, reset=reset, ensure_all_finite=False, **form)
    elif array is not X or hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    elif reset:
        estimator.n_features_in_ = X.shape[1]
    elif X.shape[1] != estimator.n_features_in_:
        validate_data(estimator, X, reset=False, skip_check_array=True)
    # Converted here, dense rows serve every start. A sparse matrix would only be checked twice.
    rows = arrays.read(array) if isinstance(array, np.ndarray) else array
    return Input(rows, np.float32 if array.dtype == np.float32 else np.float64)


def _as_numbers(X: Any) -> Any:
    """`X` as an array if it needs no `check_array`, which takes longer than a small prediction."""
    if not isinstance(X, np.ndarray):
        pandas = sys.modules.get("pandas")
        if pandas is None or not isinstance(X, pandas.DataFrame):
            return None
        if not all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in set(X.dtypes)):
            return None
        X = X.to_numpy()
    is_plain = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size
    return X if is_plain and X.dtype.kind in "biuf" else None
