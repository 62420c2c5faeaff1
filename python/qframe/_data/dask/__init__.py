"""Dask arrays and frames as blocks of rows, and the task graphs that visit them."""

from qframe._util.errors import import_extra

import_extra("dask.array", "dask")
