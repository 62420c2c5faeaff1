"""Clustering of Dask arrays and frames.

This package only schedules: the kernels run on each block, and their results merge in a tree.
"""

from qframe._util.errors import import_extra

import_extra("dask.array", "dask")

from qframe._dask.fit import fit  # noqa: E402
from qframe._dask.lazy import predict, transform  # noqa: E402

__all__ = ["fit", "predict", "transform"]
