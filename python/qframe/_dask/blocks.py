"""A Dask array or frame as a list of blocks of whole rows, and the graphs that visit them."""

import math
import re
import uuid
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from qframe import _input

# How many partial results one task merges. It bounds that task's memory.
_FAN_IN = 4


@dataclass(slots=True)
class Blocks:
    """Delayed blocks in row order. `lengths` is None until they have been counted."""

    parts: list[Any]
    lengths: tuple[int, ...] | None
    n_columns: int
    columns: tuple[str, ...] | None = None
    weights: list[Any] | None = None

    @classmethod
    def of(cls, X: Any) -> "Blocks":
        if not hasattr(type(X), "ndim"):
            raise TypeError(f"X must be a Dask array or data frame, not {type(X).__name__}")
        if hasattr(X, "columns"):
            columns = tuple(map(str, X.columns))
            _input.check_shape((1, len(columns)), X)
            return cls(X.to_delayed(), None, len(columns), columns)
        array = _as_array(X)
        _input.check_shape(array.shape, X)
        if not isinstance(array._meta, np.ndarray):
            raise TypeError(f"the blocks of X must be dense, not {type(array._meta).__name__}")
        if math.isnan(array.shape[1]):
            array = array.copy().compute_chunk_sizes()
        lengths = None if math.isnan(array.shape[0]) else array.chunks[0]
        return cls(list(array.rechunk({1: -1}).to_delayed().ravel()), lengths, array.shape[1])

    def weigh(self, sample_weight: Any) -> None:
        """Cut the weights where the rows are cut."""
        if self.lengths is None:
            self.lengths = dask.compute(*map(dask.delayed(len), self.parts))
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
            weights = da.from_array(_input.read_weights(sample_weight, n_rows), (self.lengths,))
        self.weights = list(weights.to_delayed())

    def reduce(self, visit: Callable[..., Any], merge: Callable[..., Any], job: object) -> Any:
        """Compute `visit(job, index, block, weights)` for every block, and merge the results.

        `merge(job, results)` gets neighbours in row order, in a tree that depends only on the
        number of blocks. So the result has the same bits however the tasks are scheduled.
        """
        name, tasks = self._tasks(visit, job, ())
        level = [(name, index) for index in range(len(self.parts))]
        while len(level) > 1:
            groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
            level = [(f"merge-{name}", len(tasks) + at) for at in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                results = List(*map(TaskRef, group))
                tasks[key] = Task(key, _call, merge, TaskRef(f"job-{name}"), results)
        return _aligned(Delayed(level[0], self._graph(name, tasks), layer=name).compute())

    def map(self, visit: Callable[..., Any], job: object, dtype: type, *width: int) -> Any:
        """The lazy array whose blocks are `visit(job, index, block, weights)`."""
        name, tasks = self._tasks(visit, job, (0,) * len(width))
        chunks = (self.lengths or (math.nan,) * len(self.parts), *[(size,) for size in width])
        return da.Array(self._graph(name, tasks), name, chunks, dtype=dtype)

    def _tasks(
        self, visit: Callable[..., Any], job: object, suffix: tuple[int, ...]
    ) -> tuple[str, dict[Any, Any]]:
        name = f"qframe-{uuid.uuid4().hex}"
        # As a node of its own, the job goes to each worker once and not with every block.
        shared = DataNode(f"job-{name}", job)
        tasks: dict[Any, Any] = {shared.key: shared}
        for index, part in enumerate(self.parts):
            key, block = (name, index, *suffix), TaskRef(part.key)
            weights = None if self.weights is None else TaskRef(self.weights[index].key)
            tasks[key] = Task(key, _call, visit, TaskRef(shared.key), index, block, weights)
        return name, tasks

    def _graph(self, name: str, tasks: dict[Any, Any]) -> Any:
        # The blocks of one collection share its graph, so the first stands for them all.
        sources = self.parts[:1] + (self.weights or [])[:1]
        return HighLevelGraph.from_collections(name, tasks, dependencies=sources)


def _aligned(value: Any) -> Any:
    """A copy that native code can read: arrays come off the network at any address."""
    return deepcopy(value)


def _call(function: Callable[..., Any], job: object, *arguments: Any) -> Any:
    return function(_aligned(job), *arguments)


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
