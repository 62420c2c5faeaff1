"""The weighted sample of real rows that initializers see in place of the data."""

from dataclasses import dataclass, replace

import numpy as np

from qframe import kernels
from qframe._contract import Problem
from qframe._dask.passes import Block, Passes, Space
from qframe.typing import Floats, Indices, Rows

_ROWS = {"fast": 20_000, "balanced": 50_000, "best": 200_000}
# Wide rows get a shorter sample, so that a merge fits a small worker.
_VALUES_PER_ROW = 160
_ROWS_PER_CLUSTER = 50


@dataclass(frozen=True)
class Sample:
    """Rows in the caller's units and order, with the weight that each stands for."""

    rows: Rows
    weights: Floats
    # Shape (m, 2): each row's block, and its place in that block.
    places: Indices
    # Whether these are all the rows that count.
    whole: bool = True

    @classmethod
    def of(cls, block: Block, rows: Indices) -> "Sample":
        """Some rows of the block's problem, with their own weights."""
        weights, whole = block.weights_of(rows), len(rows) == block.problem.shape[0]
        rows = rows if block.kept is None else block.kept[rows]
        places = np.column_stack([np.full_like(rows, block.index), rows])
        return cls(block.rows[rows], weights, places, whole)

    @classmethod
    def join(cls, samples: list["Sample"]) -> "Sample":
        return cls(
            np.concatenate([sample.rows for sample in samples]),
            np.concatenate([sample.weights for sample in samples]),
            np.concatenate([sample.places for sample in samples]),
            all(sample.whole for sample in samples),
        )

    def select(self, rows: Indices) -> "Sample":
        return Sample(self.rows[rows], self.weights[rows], self.places[rows], whole=False)

    def holds_all(self, n_rows: int) -> bool:
        """Whether it is X itself, which has `n_rows` rows."""
        return self.whole and len(self.rows) == n_rows

    def source_rows(self, lengths: tuple[int, ...]) -> Indices:
        """Each row's index in X."""
        starts: Indices = np.cumsum((0, *lengths))
        return starts[self.places[:, 0]] + self.places[:, 1]


@dataclass(frozen=True)
class _Survey:
    """Yields a sample, and the first `enough` distinct rows, which a sample could miss."""

    space: Space
    size: int
    enough: int
    seed: int

    def visit(self, block: Block) -> tuple[Sample, Sample]:
        summary = self._summarize(block.problem, 0, block.index)
        sample = replace(Sample.of(block, summary.rows), weights=summary.weights)
        return sample, Sample.of(block, self._distinct(block.problem))

    def merge(self, values: list[tuple[Sample, Sample]]) -> tuple[Sample, Sample]:
        if len(values) == 1:
            return values[0]
        sample, distinct = (Sample.join(list(side)) for side in zip(*values, strict=True))
        if len(sample.rows) > self.size:
            problem, _ = self.space.problem(sample.rows, sample.weights)
            summary = self._summarize(problem, 1, *sample.places[[0, -1], 0])
            sample = replace(sample.select(summary.rows), weights=summary.weights)
        return sample, distinct.select(self.distinct_in(distinct))

    def distinct_in(self, sample: Sample) -> Indices:
        return self._distinct(self.space.problem(sample.rows, None)[0])

    def _distinct(self, problem: Problem) -> Indices:
        try:
            return kernels.distinct_rows(problem, self.enough)
        except ValueError:
            # These rows are too close to tell apart, which is a fault only if all rows are.
            return np.zeros(1, np.int64)

    def _summarize(self, problem: Problem, *place: int) -> kernels.Sample:
        """A summary with a random stream that belongs to this place in the tree."""
        seed = np.random.SeedSequence(self.seed, spawn_key=place).generate_state(1, np.uint64)
        return kernels.summarize(problem.replace(seed=int(seed[0])), self.size)


def sample_size(n_columns: int, k: int | None, effort: str) -> int:
    """About how many rows the sample has."""
    rows = _ROWS[effort] * _VALUES_PER_ROW // max(n_columns, _VALUES_PER_ROW)
    return max(rows, _ROWS_PER_CLUSTER * (k or 50))


def draw(passes: Passes, k: int | None, effort: str, seed: int, *, weighted: bool) -> Sample:
    """Sample all blocks in one pass. Unless `weighted`, its rows must count about alike."""
    size = sample_size(passes.blocks.n_columns, k, effort)
    survey = _Survey(passes.space, size, (k or 1) + 1, seed)
    sample, distinct = passes.make(survey)
    if not weighted and not sample.whole:
        # Drawing a small part by weight undoes the sample's leaning towards rare rows.
        problem, _ = passes.space.problem(sample.rows, sample.weights)
        drawn = np.sort(kernels.draw_rows(problem.replace(seed=seed), size // 4))
        even = np.full(len(drawn), sample.weights.sum() / len(drawn))
        sample = replace(sample.select(drawn), weights=even)
    if len(survey.distinct_in(sample)) < len(distinct.rows):
        both = Sample.join([sample, distinct])
        sample = both.select(np.unique(both.places, axis=0, return_index=True)[1])
    return sample
