"""Reads the input of a subcommand, and tells the user what became of it."""

from argparse import Namespace
from pathlib import Path

from qframe._util.table import counted
from qframe.cli import reading, settings
from qframe.cli.table import Table
from qframe.cli.terminal import note
from qframe.cli.usage import Usage


def read(path: Path, options: Namespace) -> Table:
    table = reading.read(path, settings.hints(options))
    if table.is_empty:
        raise ValueError(f"{path} has no rows of data")
    note(*table.remarks)
    return table


def announce(usage: Usage, k: int | None) -> None:
    """Say what is used, and stop if that is too little to fit on."""
    note(*usage.describe())
    if usage.n_rows == 0:
        raise ValueError("no row has a value in every column; --exclude leaves columns out")
    if k is not None and k > usage.n_rows:
        rows = counted(usage.n_rows, "row")
        raise ValueError(f"-k is {k}, but the table has only {rows} to cluster; lower it")
