"""A function of rows, such as `predict`, applied to each block as a lazy Dask array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qframe._data.dask.blocks import Blocks, Threads, locate
from qframe._data.dask.graphs import lazy_array
from qframe._util.errors import InputError

_Function = Callable[[Any, int], NDArray[Any]]


@dataclass(frozen=True)
class _Job:
    function: _Function
    threads: Threads
    lengths: tuple[int, ...] | None
    no_rows: NDArray[Any]


def map_rows(
    function: _Function, blocks: Blocks, n_threads: int | None, no_rows: NDArray[Any]
) -> NDArray[Any]:
    """`function(block, n_threads)` of each block. `no_rows` is its value for an empty one."""
    job = _Job(function, Threads(n_threads, len(blocks.parts)), blocks.lengths, no_rows)
    lengths = blocks.lengths or (np.nan,) * len(blocks.parts)
    return lazy_array([blocks.parts], _apply, job, lengths, no_rows)


def _apply(job: _Job, index: int, block: Any) -> NDArray[Any]:
    try:
        return job.function(block, job.threads.count()) if len(block) else job.no_rows
    except InputError as error:
        raise locate(error, index, job.lengths) from None
