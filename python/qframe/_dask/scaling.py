"""The scaling of all blocks: one pass, and another if a column may have far cells."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from qframe import _native
from qframe._contract import Problem
from qframe._dask.passes import Block, Passes
from qframe._dask.totals import Moments
from qframe._scaling import PROBE_ROWS, Outline, Scaling, without_far_cells
from qframe.typing import Pivots, Shells


def measure_scaling(passes: Passes) -> Scaling:
    def shells(pivots: Pivots) -> Shells:
        return passes.make(_SortIntoShells(pivots), metric="euclidean")

    moments, outline = passes.make(_Measure(), metric="euclidean")
    return Scaling.from_moments(
        *without_far_cells(moments.means, moments.variances, outline, shells)
    )


class _Measure:
    def visit(self, block: Block) -> tuple[Moments, Outline]:
        return Moments.of(block.problem), Outline.of(block.problem)

    def merge(self, values: list[tuple[Moments, Outline]]) -> tuple[Moments, Outline]:
        moments, outlines = zip(*values, strict=True)
        whole = reduce(Moments.__add__, moments)
        rows = np.concatenate([outline.probe for outline in outlines])
        weights = np.repeat([part.weight / whole.weight for part in moments], PROBE_ROWS)
        probes = Problem(_native.Dataset(rows, weights, False, 1), n_threads=1)
        return whole, Outline(
            np.min([outline.least for outline in outlines], axis=0),
            np.max([outline.greatest for outline in outlines], axis=0),
            _native.probe_rows(probes, PROBE_ROWS),
        )


@dataclass(frozen=True)
class _SortIntoShells:
    pivots: Pivots

    def visit(self, block: Block) -> Shells:
        return _native.shells(block.problem, self.pivots)

    def merge(self, values: list[Shells]) -> Shells:
        return _native.merge_shells([shell for shells in values for shell in shells])
