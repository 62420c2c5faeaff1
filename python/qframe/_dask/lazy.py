"""`predict` and `transform` as lazy Dask arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qframe._dask.blocks import Blocks, Threads, locate
from qframe._dask.graphs import lazy_array
from qframe._model import Model
from qframe._util import checks

_Method = Callable[[Any, int], NDArray[Any]]


@dataclass(frozen=True)
class _Job:
    method: _Method
    threads: Threads
    lengths: tuple[int, ...] | None
    no_rows: NDArray[Any]


def predict(model: Model, X: Any, n_threads: int | None) -> Any:
    """The nearest centre of each row."""
    return label(model, _read(model, X, n_threads), n_threads)


def transform(model: Model, X: Any, n_threads: int | None) -> Any:
    """The distance from each row to each centre."""
    blocks, k = _read(model, X, n_threads), len(model.centers)
    return _map(model.transform, blocks, n_threads, np.empty((0, k)))


def label(model: Model, blocks: Blocks, n_threads: int | None) -> Any:
    """`predict` on blocks that are known to suit the model."""
    return _map(model.predict, blocks, n_threads, np.empty(0, np.int32))


def _map(method: _Method, blocks: Blocks, n_threads: int | None, no_rows: NDArray[Any]) -> Any:
    job = _Job(method, Threads(n_threads, len(blocks.parts)), blocks.lengths, no_rows)
    lengths = blocks.lengths or (np.nan,) * len(blocks.parts)
    return lazy_array([blocks.parts], _apply, job, lengths, no_rows)


def _read(model: Model, X: Any, n_threads: int | None) -> Blocks:
    """Raise now what would otherwise only come up when the array is computed."""
    checks.threads(n_threads)
    if model.columns is not None and hasattr(X, "columns"):
        by_name = {str(name): name for name in X.columns}
        if missing := [name for name in model.columns if name not in by_name]:
            raise ValueError(f"X lacks the columns {missing}, which the model was fitted on")
        # Choosing the columns here lets Dask leave the others unread.
        X = X[[by_name[name] for name in model.columns]]
    blocks, wanted = Blocks.of(X), model.centers.shape[1]
    if blocks.n_columns != wanted:
        raise ValueError(f"X has {blocks.n_columns} columns, but the model has {wanted}")
    return blocks


def _apply(job: _Job, index: int, block: Any) -> NDArray[Any]:
    try:
        return job.method(block, job.threads.count()) if len(block) else job.no_rows
    except ValueError as error:
        raise locate(str(error), index, job.lengths) from None
