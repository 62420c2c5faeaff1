"""One pass over the data: each block becomes a `Problem`, and what it yields is merged."""

from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from qframe import _input
from qframe._contract import Problem
from qframe._dask import graphs
from qframe._dask.blocks import Blocks, Threads, locate
from qframe._fit import prepare
from qframe._numeric import check_shape
from qframe._result import Training
from qframe._scaling import Scaling
from qframe.typing import Floats, Indices, Rows

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Space:
    """The units and the metric in which rows are clustered."""

    metric: str
    scaling: Scaling | None
    threads: Threads

    def problem(self, rows: Rows, weights: Floats | None) -> tuple[Problem, Indices | None]:
        """Checked rows as the kernels read them, and which rows those are if not all."""
        threads = self.threads.count()
        if self.scaling is not None:
            rows = self.scaling.apply(rows, threads)
        dataset, _, kept = prepare(Training(rows, weights), self.metric, False, threads)
        return Problem(dataset, metric=self.metric, n_threads=threads), kept


@dataclass(frozen=True)
class Block:
    """A block's rows as they came, and as a problem of those (`kept`) with a positive weight."""

    index: int
    rows: Rows
    problem: Problem
    kept: Indices | None

    def weights_of(self, rows: Indices) -> Floats:
        """The weights of some rows of the problem."""
        weights = self.problem.sample_weight
        return np.ones(len(rows)) if weights is None else weights[rows]


class Reduction(Protocol[_Value]):
    """What a pass computes."""

    def visit(self, block: Block) -> _Value:
        """The value of one block."""

    def merge(self, values: list[_Value]) -> _Value:
        """The value of neighbouring runs of blocks together."""


@dataclass(frozen=True)
class _Job(Generic[_Value]):
    space: Space
    reduction: Reduction[_Value]


@dataclass(frozen=True)
class _Partial(Generic[_Value]):
    """What is known of a run of blocks. It has no value if none of its rows counts."""

    lengths: tuple[int, ...]
    value: _Value | None = None
    heaviest: float = 0.0
    # A fault travels with the lengths, because only they can turn its row into a row of X.
    fault: tuple[str, int] | None = None


@dataclass
class Passes:
    """Makes passes over the blocks, and counts them."""

    blocks: Blocks
    space: Space
    count: int = 0

    def weigh(self, sample_weight: Any) -> None:
        """Give the rows weights, after a pass to count the rows if that is needed."""
        if self.blocks.lengths is None:
            self.blocks.measure()
            self.count += 1
        self.blocks.weigh(sample_weight)

    def make(self, reduction: Reduction[_Value], **changes: Any) -> _Value:
        """Compute `reduction` over all rows, with any `changes` to the space."""
        job = _Job(replace(self.space, **changes), reduction)
        whole: _Partial[_Value] = graphs.reduce(self.blocks.inputs(), _visit, _merge, job)
        self.count += 1
        if whole.fault is not None:
            raise locate(*whole.fault, whole.lengths)
        if self.blocks.lengths not in (None, whole.lengths):
            raise ValueError("the blocks of X changed their lengths during the run; persist X")
        self.blocks.lengths = whole.lengths
        check_shape((sum(whole.lengths), self.blocks.n_columns), None)
        # The rules on the weights as a whole concern only the largest.
        _input.read_weights(whole.heaviest, 1)
        assert whole.value is not None
        return whole.value


def _visit(job: _Job[_Value], index: int, block: Any, weights: Any = None) -> _Partial[_Value]:
    lengths = (len(block),)
    if not len(block):
        return _Partial(lengths)
    try:
        rows, _ = _input.read(block)
        if weights is not None:
            # One block's weights may all be zero or tiny; the extra 1 lets that through.
            padded = np.ma.concatenate([weights, [1]])  # type: ignore[no-untyped-call]
            weights = _input.read_weights(padded, len(rows) + 1)[:-1]
        heaviest = 1.0 if weights is None else float(weights.max())
        problem, kept = job.space.problem(rows, weights if heaviest else None)
        value = job.reduction.visit(Block(index, rows, problem, kept)) if heaviest else None
    except ValueError as error:
        return _Partial(lengths, fault=(str(error), index))
    return _Partial(lengths, value, heaviest)


def _merge(job: _Job[_Value], parts: list[_Partial[_Value]]) -> _Partial[_Value]:
    lengths = tuple(length for part in parts for length in part.lengths)
    if fault := next((part.fault for part in parts if part.fault), None):
        return _Partial(lengths, fault=fault)
    values = [part.value for part in parts if part.value is not None]
    value = job.reduction.merge(values) if values else None
    return _Partial(lengths, value, max(part.heaviest for part in parts))
