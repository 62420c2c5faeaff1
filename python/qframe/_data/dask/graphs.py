"""Task graphs that visit every block.

`inputs` holds a list of delayed blocks for each collection that is read. The task of a block calls
`visit(job, index, *blocks)`.
"""

import uuid
from collections.abc import Callable
from copy import deepcopy
from typing import Any, cast

import dask.array as da
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.tokenize import tokenize
from numpy.typing import NDArray

Inputs = list[list[Any]]
_Function = Callable[..., Any]

# How many partial results one task merges. It bounds that task's memory.
_FAN_IN = 4


def optimized(arrays: list[Any]) -> Inputs:
    """The blocks of each array, optimized together so that a source they share is read once."""
    keys = [list(flatten(array.__dask_keys__())) for array in arrays]
    whole = HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays))
    layer = f"blocks-{tokenize([array.name for array in arrays])}"
    graph = HighLevelGraph.from_collections(layer, arrays[0].__dask_optimize__(whole, keys))
    return [[Delayed(key, graph, layer=layer) for key in own] for own in keys]


def reduce(inputs: Inputs, visit: _Function, merge: _Function, job: object) -> Any:
    """Visit every block now, and merge the results.

    `merge(job, results)` gets neighbours in row order, in a tree that depends only on the number
    of blocks. So the result has the same bits however the tasks are scheduled.
    """
    name = f"qframe-{uuid.uuid4().hex}"
    tasks = _visits(name, inputs, visit, job, ())
    level = [(name, index) for index in range(len(inputs[0]))]
    while len(level) > 1:
        groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
        level = [(f"merge-{name}", len(tasks) + at) for at in range(len(groups))]
        for key, group in zip(level, groups, strict=True):
            tasks[key] = Task(key, merge, TaskRef(f"job-{name}"), List(*map(TaskRef, group)))
    # Copied, because arrays come off the network at addresses that native code cannot read.
    return deepcopy(Delayed(level[0], _graph(name, tasks, inputs), layer=name).compute())


def lazy_array(
    inputs: Inputs, visit: _Function, job: object, lengths: tuple[float, ...], like: NDArray[Any]
) -> NDArray[Any]:
    """The array whose blocks are the visits' results, with the type and the width of `like`."""
    # The same work gets the same name, so that Dask does it once.
    name = f"qframe-{tokenize(visit, job, [part.key for parts in inputs for part in parts])}"
    tasks = _visits(name, inputs, visit, job, (0,) * (like.ndim - 1))
    chunks = (lengths, *[(size,) for size in like.shape[1:]])
    return cast(NDArray[Any], da.Array(_graph(name, tasks, inputs), name, chunks, meta=like))


def from_array(values: NDArray[Any], lengths: tuple[int, ...]) -> NDArray[Any]:
    """A vector in memory, cut into blocks of these lengths."""
    return cast(NDArray[Any], da.from_array(values, (lengths,), name=False))


def _visits(
    name: str, inputs: Inputs, visit: _Function, job: object, suffix: tuple[int, ...]
) -> dict[Any, Any]:
    # As a node of its own, the job goes to each worker once and not with every block.
    shared = DataNode(f"job-{name}", job)
    tasks: dict[Any, Any] = {shared.key: shared}
    for index, parts in enumerate(zip(*inputs, strict=True)):
        key, blocks = (name, index, *suffix), [TaskRef(part.key) for part in parts]
        tasks[key] = Task(key, visit, TaskRef(shared.key), index, *blocks)
    return tasks


def _graph(name: str, tasks: dict[Any, Any], inputs: Inputs) -> Any:
    # The blocks of one collection share its graph, so the first stands for them all.
    return HighLevelGraph.from_collections(name, tasks, [parts[0] for parts in inputs])
