"""Remarks on a clustering that is valid, but may not be the one that the user wants."""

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

_SAMPLE, _FEWEST_ROWS, _MOST_NAMED = 2000, 20, 3
# A column is drowned once its scale is this many times the spread of its middle 98%.
_DROWNED = 2
_SKEWED = 1.5


def on(table: Table, features: Features, result: Result) -> list[str]:
    usage, rows, scaling = features.usage, features.rows, result._model.scaling
    if result.metric != "haversine" and roles.coordinates(usage.columns):
        return ["to cluster places by their distance on the globe, pass --metric haversine"]
    if scaling is None or len(rows) < _FEWEST_ROWS:
        return []
    bulk = _bulk(rows) / scaling.scale
    spread = bulk.std(axis=0)
    drowned = (np.ptp(bulk, axis=0) > 0) & (_DROWNED * spread < 1)
    remarks = []
    for column in np.flatnonzero(drowned)[:_MOST_NAMED]:
        name, gaps = usage.columns[column], rows[:, column] - scaling.shift[column]
        row = usage.original_row(int(np.abs(gaps).argmax()))
        remarks.append(
            f"{name!r} hardly counts among most rows, because extreme values such as "
            f"{excerpt(table.cell(name, row))} set its scale; check them"
        )
    if drowned.any() or result.details.get("auto", {}).get("structure") in ("weak", "none"):
        skewed = ((bulk - bulk.mean(axis=0)) ** 3).mean(axis=0) > _SKEWED * spread**3
        # A logarithm does nothing for a column of small values, or of two.
        wide = (bulk[0] >= 0) & (bulk[-1] * scaling.scale > 10)
        names = [usage.columns[column] for column in np.flatnonzero((drowned | skewed) & wide)]
        if names := [name for name in names if name not in usage.logged]:
            option = _as_argument([*usage.logged, *names])
            remarks.append(f"some columns are skewed, so try --log {option}")
    return remarks


def _as_argument(names: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(names)
    return shlex.quote(line.getvalue().removesuffix("\r\n"))


def _bulk(rows: NDArray[Any]) -> Floats:
    """Each column of a sample in order, with the outer 1% at either end drawn in."""
    sample = np.sort(rows[:: 1 + len(rows) // _SAMPLE].astype(float), axis=0)
    tail = max(len(sample) // 100, 1)
    return sample.clip(sample[tail], sample[-1 - tail])
