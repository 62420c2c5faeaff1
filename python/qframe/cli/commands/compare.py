"""`qframe compare`."""

import math
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import qframe
from qframe.cli import features, notation, settings, terminal


def main(options: Namespace) -> None:
    table = settings.read(options.file, options)
    choice = settings.choice(options)
    known = None if options.labels is None else features.find(table, options.labels)
    if known is not None:
        choice = replace(choice, exclude=[*choice.exclude, known])
    found = settings.select(table, choice, options.metric)
    settings.announce(found.usage, options.k)
    classes = None
    if known is not None:
        cells = table.cells.to_series(table.names.index(known))
        classes = np.delete(_classes(cells), found.usage.skipped)
    with settings.naming_rows(table, found.usage):
        comparison = qframe.compare(
            found.rows,
            init=options.init,
            refine=[None if name == "none" else name for name in settings.refiners(options)],
            labels=classes,
            **settings.method(options, options.file),
        )
    if options.json:
        columns = comparison.to_dict()
        trials = zip(*columns.values(), strict=True)
        terminal.show_json([dict(zip(columns, map(_plain, t), strict=True)) for t in trials])
    else:
        terminal.show(str(comparison))


def _classes(cells: pl.Series) -> NDArray[Any]:
    """A number for each distinct cell, and NaN where the class is not known."""
    return notation.tidy(cells.cast(pl.String)).rank("dense").cast(pl.Float64).to_numpy()


def _plain(value: object) -> object:
    return None if isinstance(value, float) and math.isnan(value) else value
