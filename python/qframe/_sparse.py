"""SciPy sparse input. SciPy is only ever imported by whoever made the matrix."""

import sys
from typing import Any

import numpy as np

_CENTER_COPIES = 5
_LIKELY_K = 16


def is_sparse(X: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(X))


def canonical(X: Any, dtype: Any) -> Any:
    """`X` as a read-only CSR matrix with sorted, unique, 32-bit columns, sharing what it can."""
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]} columns; sparse input may have at most 2**31 - 1")
    given = X.tocsr()
    data = np.require(given.data, dtype, ["C", "A"])
    indices, indptr = (np.require(part, None, ["C", "A"]) for part in (given.indices, given.indptr))
    # A matrix of our own, because checking and sorting work in place.
    rows = sys.modules["scipy.sparse"].csr_matrix(
        (data.view(), indices.view(), indptr.view()), shape=X.shape
    )
    try:
        rows.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"X is not a valid CSR matrix: {error}") from None
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    for part in (rows.data, rows.indices, rows.indptr):
        part.setflags(write=False)
    return rows


def check_room_for_centers(shape: tuple[int, int], k: int | None) -> None:
    """Centres are dense, so they can dwarf the rows. Native code cannot survive running out."""
    count = k or min(_LIKELY_K, shape[0])
    size = _CENTER_COPIES * count * shape[1] * 8
    try:
        # The system refuses more than it has, and grants the rest without touching it.
        np.empty(size, np.uint8)
    except MemoryError:
        raise ValueError(
            f"{count} dense centres in {shape[1]:,} columns need about {size / 2**30:,.1f} GiB of "
            "memory, which is not available; drop the unused columns of X, or hash into fewer"
        ) from None


def unit_rows(rows: Any) -> Any:
    unit = rows.astype(np.float64)
    lengths = np.sqrt(np.asarray(unit.multiply(unit).sum(axis=1)).ravel())
    unit.data /= np.repeat(lengths, np.diff(unit.indptr))
    return unit
