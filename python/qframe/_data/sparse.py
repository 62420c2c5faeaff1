"""SciPy sparse input. SciPy is only ever imported by whoever made the matrix."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qframe._data import arrays
from qframe._util.errors import InputError
from qframe.typing import Floats, Rows


def is_sparse(X: Any) -> bool:
    module = None if type(X) is np.ndarray else sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(X))


def to_dense(values: Any) -> NDArray[Any]:
    return np.asarray(values.toarray() if is_sparse(values) else values)


def read(X: Any, may_be_empty: bool = False) -> Rows:
    """`X` as a read-only CSR array with sorted, unique, 32-bit columns, sharing what it can."""
    if may_be_empty and X.shape[0] == 0:
        return np.empty(X.shape)
    arrays.check_shape(X.shape, X)
    if X.shape[1] >= 2**31:
        message = "{X} has {count} columns; sparse input may have at most 2**31 - 1"
        raise InputError.of(message, count=X.shape[1])
    dtype, given = arrays.exact_float(arrays.real("X", np.empty(0, X.dtype)).dtype), X.tocsr()
    data = np.require(given.data, dtype, ["C", "A"])
    indices, indptr = (np.require(part, None, ["C", "A"]) for part in (given.indices, given.indptr))
    # An array of our own, because checking and sorting work in place.
    rows = sys.modules["scipy.sparse"].csr_array(
        (data.view(), indices.view(), indptr.view()), shape=X.shape
    )
    try:
        rows.check_format(full_check=True)
    except ValueError as error:
        raise InputError.of("{X} is not a valid CSR matrix: {cause}", cause=error) from None
    if max(rows.nnz, rows.shape[0]) < 2**31:
        rows.indices = rows.indices.astype(np.int32, copy=False)
        rows.indptr = rows.indptr.astype(np.int32, copy=False)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    for part in (rows.data, rows.indices, rows.indptr):
        part.setflags(write=False)
    canonical: Rows = rows
    return canonical


def scale_rows(rows: Any, factors: Floats) -> Rows:
    """A float64 copy with each row times its factor."""
    scaled = rows.astype(np.float64)
    scaled.data *= np.repeat(factors, np.diff(scaled.indptr))
    result: Rows = scaled
    return result
