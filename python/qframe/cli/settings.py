"""From the options that subcommands share to the arguments of the code behind them."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from qframe._contract import MEAN_METRICS
from qframe.cli import features, reading
from qframe.cli.features import Choice, Features, Usage
from qframe.cli.layout import Hints
from qframe.cli.reading import Format
from qframe.cli.table import Table
from qframe.cli.terminal import note

_LONGITUDE = re.compile(r"(?<![a-z])(lon|lng|long|longitude)(?![a-z])", re.IGNORECASE)


def hints(options: Namespace) -> Hints:
    return Hints(options.separator, options.header, options.skip, options.encoding)


def choice(options: Namespace) -> Choice:
    return Choice(options.columns, options.exclude or (), options.decimal)


def method(options: Namespace, path: Path) -> dict[str, Any]:
    """The arguments that `qframe.run` and `qframe.compare` have in common."""
    standardize = options.standardize
    if standardize is None:
        has_units = Format.of(path).suffix != ".npy"
        standardize = has_units and options.metric in ("euclidean", "manhattan")
    return {
        "n_clusters": options.k,
        "max_clusters": options.max_clusters,
        "metric": options.metric,
        "standardize": standardize,
        "effort": options.effort,
        "random_state": options.seed,
    }


def refiners(options: Namespace) -> list[str]:
    default = "kmeans" if options.metric in MEAN_METRICS else "kmedoids"
    return list(options.refine or [default])


def read(path: Path, options: Namespace) -> Table:
    table = reading.read(path, hints(options))
    if 0 in table.source.shape:
        raise ValueError(f"{path} has no rows of data")
    for remark in table.remarks:
        note(remark)
    return table


def select(table: Table, wanted: Choice, metric: str) -> Features:
    """The features, with latitude first where the metric needs that."""
    found = features.select(table, wanted)
    names = found.usage.columns
    if metric == "haversine" and len(names) == 2 and _LONGITUDE.search(names[0]):
        swapped = features.select(table, replace(wanted, columns=names[::-1]))
        return replace(swapped, usage=replace(swapped.usage, left_out=found.usage.left_out))
    return found


def announce(usage: Usage, k: int | None) -> None:
    """Say what is used, and stop if that is too little."""
    for line in usage.describe():
        note(line)
    if usage.n_rows == 0:
        raise ValueError("no row has a value in every column; --exclude leaves columns out")
    if k is not None and k > usage.n_rows:
        raise ValueError(f"-k is {k}, but the rows to cluster number only {usage.n_rows:,}")


@contextmanager
def naming_rows(table: Table, usage: Usage) -> Iterator[None]:
    """Restate the library's complaint about a row with that row's place in the file."""

    def place(found: re.Match[str]) -> str:
        row = int(found[1])
        return table.place(usage.original_row(row)) if row < usage.n_rows else found[0]

    try:
        yield
    except ValueError as error:
        reason = re.sub(r"\brow (\d+)", place, str(error))
        raise ValueError(re.sub(r"\bX\b", lambda _: str(table.path), reason)) from None
