"""The fast loops, for plugins.

Each function takes a `Problem` and follows its weights, metric, threads and progress. A plain
array is accepted too, as unweighted Euclidean rows. `lloyd` and `totals` go over all blocks if the
stage declares `blocks`; the others read the rows that the problem holds.
"""

from qframe._native import SIMD, Partition
from qframe._plugins.solution import Totals
from qframe.kernels._lloyd import lloyd
from qframe.kernels._rows import (
    Sample,
    assign,
    distances,
    distinct_rows,
    draw_rows,
    kmeans_plusplus,
    means,
    nearest,
    search,
    summarize,
    take,
    totals,
)

__all__ = [
    "SIMD",
    "Partition",
    "Sample",
    "Totals",
    "assign",
    "distances",
    "distinct_rows",
    "draw_rows",
    "kmeans_plusplus",
    "lloyd",
    "means",
    "nearest",
    "search",
    "summarize",
    "take",
    "totals",
]
