"""Chooses the columns and rows of a table that are clustered, and gives them as a matrix."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qframe._table import counted
from qframe._types import Indices, Labels
from qframe.cli import notation, roles
from qframe.cli.notation import Column
from qframe.cli.table import Table
from qframe.cli.terminal import excerpt, listing

_MOST_EMPTY_ROWS = 1000
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Choice:
    """What the user said of the columns. Without `columns`, all measurements are used."""

    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    decimal: str | None = None


@dataclass(frozen=True, eq=False)
class Usage:
    """What was and was not used of the input.

    Attributes
    ----------
    columns : the names of the columns that are clustered.
    n_rows : how many rows are clustered.
    left_out : the reason, for each column that is not used though the user did not say so.
    skipped : the indices of the rows that get no cluster.
    gaps : the number of missing values in each used column that has any.
    totals : where the rows of totals are.
    """

    columns: list[str]
    n_rows: int
    left_out: dict[str, str] = field(default_factory=dict)
    skipped: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    gaps: dict[str, int] = field(default_factory=dict)
    totals: tuple[str, ...] = ()

    def describe(self) -> list[str]:
        lines = [f"using {counted(len(self.columns), 'column')}: {listing(self.columns)}"]
        if self.left_out:
            reasons = (f"{name} ({reason})" for name, reason in self.left_out.items())
            lines.append(f"left out: {', '.join(reasons)}")
        if self.gaps:
            rows = counted(len(self.skipped) - len(self.totals), "row")
            where = listing([f"{name}: {number:,}" for name, number in self.gaps.items()])
            lines.append(f"no cluster for {rows} with missing values ({where})")
        return lines + [f"no cluster for the totals on {place}" for place in self.totals]

    def original_row(self, row: int) -> int:
        """The index in the input of a row that is counted among the clustered ones."""
        used_before = self.skipped - np.arange(len(self.skipped))
        return row + int(np.searchsorted(used_before, row, side="right"))


@dataclass(frozen=True, eq=False)
class Features:
    """The complete `rows` in the chosen columns, and those columns' `numbers` in full."""

    rows: NDArray[Any]
    usage: Usage
    numbers: dict[str, pl.Series] = field(default_factory=dict)

    def spread(self, labels: Labels) -> pl.Series:
        """A label for each row of the table, null where the row was not used."""
        skipped = self.usage.skipped
        every = np.insert(labels, skipped - np.arange(len(skipped)), 0)
        return pl.Series(every).scatter(skipped, None)


def select(table: Table, choice: Choice) -> Features:
    excluded = {find(table, name) for name in choice.exclude}
    wanted = table.names if choice.columns is None else [find(table, n) for n in choice.columns]
    names = [name for name in dict.fromkeys(wanted) if name not in excluded]
    source = table.source
    if isinstance(source, np.ndarray) and names == table.names and _is_finite(source):
        return Features(source, Usage(names, len(source)))

    cells = dict(zip(table.names, table.cells, strict=True))
    readable = {name: text for name in names if (text := _readable(cells[name])) is not None}
    try:
        columns = notation.read(readable, choice.decimal)
    except ValueError as error:
        raise ValueError(f"{table.path}: {error}") from None
    totals = _totals_rows(table, columns)
    for row in totals:
        columns = {name: _without(column, row) for name, column in columns.items()}

    left_out = {}
    automatic = choice.columns is None and not isinstance(source, np.ndarray)
    given = dict(zip(table.names, table.header or (), strict=False))
    for name in names:
        if name not in columns:
            dtype = cells[name].dtype
            if choice.columns is not None:
                raise ValueError(f"{table.path}: column {name!r} holds {dtype}, not numbers")
            left_out[name] = roles.DATES if dtype.is_temporal() else f"type {dtype}"
        elif automatic and (reason := roles.excuse(given.get(name), readable[name], columns[name])):
            left_out[name] = reason
    numbers = {name: columns[name].values for name in names if name not in left_out}
    if not numbers:
        reasons = listing([f"{name} ({reason})" for name, reason in left_out.items()])
        raise ValueError(
            f"{table.path} has no column of measurements: {reasons or 'all are excluded'}; "
            "--columns names those to use"
        )
    for name in numbers:
        _refuse_faulty_cell(table, name, cells[name], columns[name])
    rows, skipped = _complete_rows(numbers)
    gaps = {name: n for name, v in numbers.items() if (n := v.null_count() - len(totals))}
    places = tuple(map(table.place, totals))
    return Features(rows, Usage(list(numbers), len(rows), left_out, skipped, gaps, places), numbers)


def find(table: Table, name: str) -> str:
    """The column that `name` stands for: the same, or else the only one in another case."""
    if name in table.names:
        return name
    alike = [other for other in table.names if other.casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    near = difflib.get_close_matches(name, table.names, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"it has {listing(table.names)}"
    raise ValueError(f"{table.path} has no column {name!r}; {hint}")


def _is_finite(array: NDArray[Any]) -> bool:
    return bool(np.isfinite([array.min(initial=0), array.max(initial=0)]).all())


def _readable(cells: pl.Series) -> pl.Series | None:
    if cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Boolean):
        return cells
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else None


def _totals_rows(table: Table, columns: dict[str, Column]) -> list[int]:
    """The last row, if it sums those above: in one column when it says so, else in all."""
    if table.style is None:
        return []
    ends = (c.values.tail(_MOST_EMPTY_ROWS).is_not_null().arg_true() for c in columns.values())
    last = max((end[-1] for end in ends if len(end)), default=0)
    last += max(table.cells.height - _MOST_EMPTY_ROWS, 0)
    if last < 2:
        return []
    pairs = [(c.values[last], c.values.head(last).sum()) for c in columns.values()]
    sums = [
        abs(above - total) <= 1e-3 * abs(total)
        for total, above in pairs
        if total is not None and (total or above)
    ]
    says_so = any(isinstance(cell, str) and _TOTAL.match(cell) for cell in table.cells.row(last))
    unmistakable = all(sums) and len(sums) > 1 and last > 9
    return [last] if any(sums) and (says_so or unmistakable) else []


def _without(column: Column, row: int) -> Column:
    values = column.values.clone().scatter(row, None)
    if column.words is None:
        return Column(values)
    words = column.words.clone().scatter(row, None)
    return Column(values, words if words.count() else None)


def _refuse_faulty_cell(table: Table, name: str, cells: pl.Series, column: Column) -> None:
    faulty = column.values.is_infinite().fill_null(False)
    if column.words is not None:
        faulty |= column.words.is_not_null()
    if faulty.any():
        rows = faulty.arg_true()
        others = f" ({counted(len(rows), 'such cell')})" if len(rows) > 1 else ""
        raise ValueError(
            f"{table.path}, {table.place(rows[0])}, column {name!r}: {excerpt(cells[rows[0]])} "
            f"is not a finite number{others}; mend or empty it, or leave the column out with "
            "--exclude"
        )


def _complete_rows(numbers: dict[str, pl.Series]) -> tuple[NDArray[Any], Indices]:
    frame = pl.DataFrame(list(numbers.values()))
    kept = frame.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    complete = frame if kept.all() else frame.filter(kept)
    return complete.to_numpy(order="c"), np.flatnonzero(~kept.to_numpy())
