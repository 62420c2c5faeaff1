"""A Dask array or frame as a list of blocks of whole rows, and the graphs that visit them."""

import math
import re
import uuid
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import tokenize
from numpy.typing import NDArray

from qframe import _checks, _input
from qframe._numeric import check_shape

# How many partial results one task merges. It bounds that task's memory.
_FAN_IN = 4


@dataclass(slots=True)
class Blocks:
    """Delayed blocks in row order. `lengths` is None until they have been counted."""

    parts: list[Any]
    lengths: tuple[int, ...] | None
    n_columns: int
    columns: tuple[str, ...] | None = None
    # The Dask array that the parts are the blocks of, unless they are a frame's.
    array: Any = None
    weights: list[Any] | None = None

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
        return cls(_parts_of(array)[0], lengths, array.shape[1], array=array)

    def measure(self) -> None:
        """Find the lengths."""
        self.lengths = self.reduce(_length, _join, None)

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
        if self.array is None:
            self.weights = _parts_of(weights)[0]
        else:
            self.parts, self.weights = _parts_of(self.array, weights)

    def reduce(self, visit: Callable[..., Any], merge: Callable[..., Any], job: object) -> Any:
        """Compute `visit(job, index, block, weights)` for every block, and merge the results.

        `merge(job, results)` gets neighbours in row order, in a tree that depends only on the
        number of blocks. So the result has the same bits however the tasks are scheduled.
        """
        name = f"qframe-{uuid.uuid4().hex}"
        tasks = self._tasks(name, visit, job, ())
        level = [(name, index) for index in range(len(self.parts))]
        while len(level) > 1:
            groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
            level = [(f"merge-{name}", len(tasks) + at) for at in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                results = List(*map(TaskRef, group))
                tasks[key] = Task(key, merge, TaskRef(f"job-{name}"), results)
        # Copied, because arrays come off the network at addresses that native code cannot read.
        return deepcopy(Delayed(level[0], self._graph(name, tasks), layer=name).compute())

    def map(self, visit: Callable[..., Any], job: object, no_rows: NDArray[Any]) -> Any:
        """The lazy array whose blocks are `visit(job, index, block, weights)`, like `no_rows`."""
        width = no_rows.shape[1:]
        # The same work gets the same name, so that Dask does it once.
        name = f"qframe-{tokenize(visit, job, [part.key for part in self.parts])}"
        tasks = self._tasks(name, visit, job, (0,) * len(width))
        chunks = (self.lengths or (math.nan,) * len(self.parts), *[(size,) for size in width])
        return da.Array(self._graph(name, tasks), name, chunks, meta=no_rows)

    def _tasks(
        self, name: str, visit: Callable[..., Any], job: object, suffix: tuple[int, ...]
    ) -> dict[Any, Any]:
        # As a node of its own, the job goes to each worker once and not with every block.
        shared = DataNode(f"job-{name}", job)
        tasks: dict[Any, Any] = {shared.key: shared}
        for index, part in enumerate(self.parts):
            key, block = (name, index, *suffix), TaskRef(part.key)
            weights = None if self.weights is None else TaskRef(self.weights[index].key)
            tasks[key] = Task(key, visit, TaskRef(shared.key), index, block, weights)
        return tasks

    def _graph(self, name: str, tasks: dict[Any, Any]) -> Any:
        # The blocks of one collection share its graph, so the first stands for them all.
        sources = self.parts[:1] + (self.weights or [])[:1]
        return HighLevelGraph.from_collections(name, tasks, dependencies=sources)


@dataclass(frozen=True)
class Threads:
    """The threads of one task. Unless they were `asked` for, the blocks share the default ones."""

    asked: int | None
    n_blocks: int

    def count(self) -> int:
        """How many that makes in this process."""
        return self.asked or max(1, _checks.threads(None) // self.n_blocks)


def _parts_of(*arrays: Any) -> list[list[Any]]:
    """The blocks of each array, optimized together so that a source they share is read once."""
    keys = [list(flatten(array.__dask_keys__())) for array in arrays]
    whole = HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays))
    layer = f"blocks-{tokenize([array.name for array in arrays])}"
    graph = HighLevelGraph.from_collections(layer, arrays[0].__dask_optimize__(whole, keys))
    return [[Delayed(key, graph, layer=layer) for key in own] for own in keys]


def _length(job: None, index: int, block: Any, weights: None) -> tuple[int, ...]:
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
