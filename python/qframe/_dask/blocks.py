"""A Dask array or frame as a list of blocks of whole rows."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from qframe import _input
from qframe._dask import graphs
from qframe._numeric import check_shape
from qframe._util import checks


@dataclass(slots=True)
class Blocks:
    """Delayed blocks in row order. `lengths` is None until they have been counted."""

    parts: list[Any]
    lengths: tuple[int, ...] | None
    n_columns: int
    columns: tuple[str, ...] | None = None
    # The Dask array that the parts are the blocks of, unless they are a frame's.
    array: Any = None
    # A Dask array that is cut where the rows are.
    weights: Any = None
    _inputs: graphs.Inputs | None = None

    @classmethod
    def of(cls, X: Any) -> "Blocks":
        if not hasattr(type(X), "ndim"):
            raise TypeError(f"X must be a Dask array or data frame, not {type(X).__name__}")
        if hasattr(X, "columns"):
            columns = tuple(map(str, X.columns))
            check_shape((1, len(columns)), X)
            # A full optimization may join partitions, and labels could then not be assigned to X.
            parts = X.simplify().to_delayed(optimize_graph=False)
            return cls(parts, None, len(columns), columns)
        array = _as_array(X)
        check_shape(array.shape, X)
        if not isinstance(array._meta, np.ndarray):
            raise TypeError(f"the blocks of X must be dense, not {type(array._meta).__name__}")
        if math.isnan(array.shape[1]):
            array = array.copy().compute_chunk_sizes()
        lengths = None if math.isnan(array.shape[0]) else array.chunks[0]
        array = array.rechunk({1: -1})
        # Optimizing may drop the futures by which a lazy result keeps persisted blocks alive.
        parts = list(array.to_delayed(optimize_graph=False).ravel())
        return cls(parts, lengths, array.shape[1], array=array)

    def measure(self) -> None:
        """Find the lengths."""
        self.lengths = graphs.reduce(self.inputs(), _length, _join, None)

    def weigh(self, sample_weight: Any) -> None:
        """Cut the weights where the rows are cut."""
        assert self.lengths is not None
        n_rows = sum(self.lengths)
        if _input.is_dask(sample_weight):
            weights = _as_array(sample_weight)
            if math.isnan(weights.size):
                weights = weights.copy().compute_chunk_sizes()
            if weights.shape != (n_rows,):
                raise ValueError(
                    f"sample_weight has shape {weights.shape}, but X has {n_rows} rows"
                )
            weights = weights.rechunk((self.lengths,))
        elif np.ndim(sample_weight) == 0:
            weight = _input.read_weights(sample_weight, 1)[0]
            weights = da.full(n_rows, weight, chunks=(self.lengths,))
        else:
            weights = _input.read_weights(sample_weight, n_rows)
            # Persisted, they go to the workers once and not in the graph of every pass.
            weights = da.from_array(weights, (self.lengths,), name=False).persist()
        self.weights, self._inputs = weights, None

    def inputs(self) -> graphs.Inputs:
        """The rows, and the weights if there are any, as every pass reads them."""
        if self._inputs is None:
            arrays = [array for array in (self.array, self.weights) if array is not None]
            partitions = [self.parts] if self.array is None else []
            self._inputs = partitions + (graphs.optimized(arrays) if arrays else [])
        return self._inputs


@dataclass(frozen=True)
class Threads:
    """The threads of one task. Unless they were `asked` for, the blocks share the default ones."""

    asked: int | None
    n_blocks: int

    def count(self) -> int:
        """How many that makes in this process."""
        return self.asked or max(1, checks.threads(None) // self.n_blocks)


def _length(job: None, index: int, block: Any) -> tuple[int, ...]:
    return (len(block),)


def _join(job: None, runs: list[tuple[int, ...]]) -> tuple[int, ...]:
    return sum(runs, ())


def _as_array(collection: Any) -> Any:
    is_series = hasattr(collection, "to_dask_array")
    return collection.to_dask_array() if is_series else da.asarray(collection)


def locate(message: str, index: int, lengths: Sequence[int] | None) -> ValueError:
    """The error for a complaint about block `index`, with its row counted from the top of X."""

    def place(found: re.Match[str]) -> str:
        if lengths is None:
            return f"{found[0]} of block {index}"
        return f"row {sum(lengths[:index]) + int(found[1])}"

    return ValueError(re.sub(r"\brow (\d+)", place, message, count=1))
