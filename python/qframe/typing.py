"""The array types that plugins meet, for their annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["Centers", "Floats", "Indices", "Labels", "Rows"]

Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.int64]
# C-ordered, aligned float32 or float64 rows: what native code reads.
Rows: TypeAlias = NDArray[np.floating[Any]]
# Points; or under "precomputed", the columns of the medoids.
Centers: TypeAlias = Floats | Indices
