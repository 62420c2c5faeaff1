"""Advice on a clustering that is valid, but may not be the one that the user wants."""

import csv
import io
import shlex
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qframe import Result
from qframe.cli.columns import roles
from qframe.cli.columns.features import Features
from qframe.cli.reading.table import Table
from qframe.cli.terminal import excerpt
from qframe.typing import Floats

_SAMPLE_ROWS, _MIN_ROWS, _MAX_NAMED = 2000, 20, 3
# Extreme values dominate a column whose scale is this many times the spread of its middle 98%.
_MAX_SCALE_RATIO = 2
_MIN_SKEWNESS = 1.5


def collect(table: Table, features: Features, result: Result) -> list[str]:
    selection, rows = features.selection, features.rows
    scaling = result._model.preparation.scaling
    if not result._distance.geographic and roles.coordinates(selection.columns):
        return ["to cluster places by their distance on the globe, pass --metric haversine"]
    if scaling is None or len(rows) < _MIN_ROWS:
        return []
    sample = _winsorized(rows) / scaling.scale
    spread = sample.std(axis=0)
    dominated = (np.ptp(sample, axis=0) > 0) & (_MAX_SCALE_RATIO * spread < 1)
    advice = []
    for column in np.flatnonzero(dominated)[:_MAX_NAMED]:
        name, deviations = selection.columns[column], rows[:, column] - scaling.shift[column]
        row = selection.original_row(int(np.abs(deviations).argmax()))
        advice.append(
            f"{name!r} hardly counts among most rows, because extreme values such as "
            f"{excerpt(table.cell(name, row))} set its scale; check them"
        )
    if dominated.any() or result.details.get("auto", {}).get("structure") in ("weak", "none"):
        skewed = ((sample - sample.mean(axis=0)) ** 3).mean(axis=0) > _MIN_SKEWNESS * spread**3
        # A logarithm does nothing for a column of small values, or of two.
        wide = (sample[0] >= 0) & (sample[-1] * scaling.scale > 10)
        names = [
            selection.columns[column] for column in np.flatnonzero((dominated | skewed) & wide)
        ]
        if names := [name for name in names if name not in selection.logged]:
            option = _as_argument([*selection.logged, *names])
            advice.append(f"some columns are skewed, so try --log {option}")
    return advice


def _as_argument(names: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(names)
    return shlex.quote(line.getvalue().removesuffix("\r\n"))


def _winsorized(rows: NDArray[Any]) -> Floats:
    """A sample with each column sorted, and clipped to its 1st and 99th percentiles."""
    sample = np.sort(rows[:: 1 + len(rows) // _SAMPLE_ROWS].astype(float), axis=0)
    tail = max(len(sample) // 100, 1)
    return sample.clip(sample[tail], sample[-1 - tail])
