"""Reads delimited text with every cell as a string, so that nothing is altered."""

import csv
import functools
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from qframe._table import counted
from qframe.cli import layout as layouts
from qframe.cli.layout import Hints, Layout, Record
from qframe.cli.table import Table, TextStyle, numbered_names
from qframe.cli.terminal import excerpt

_HEAD_LINES, _HEAD_CHARACTERS = 200, 1 << 20
_LONGEST_CELL = 2**31 - 1


def read(path: Path, text: str, hints: Hints) -> Table:
    csv.field_size_limit(_LONGEST_CELL)
    marked = text.startswith("\ufeff")
    data = text.removeprefix("\ufeff").rstrip("\r\n").encode()
    del text
    lines = _lines(data)
    head = list(islice(lines, hints.skip or 0)) + lines.readlines(_HEAD_CHARACTERS)[:_HEAD_LINES]
    try:
        layout = layouts.find(head, hints)
        cells = _parse_regular(data, layout)
        if cells is None:
            cells = _parse(_make_regular(data, layout), ",", layout.width, 0)
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{path}: {error}") from None

    remarks = []
    if layout.title:
        above = counted(len(layout.title), "line")
        remarks.append(f"skipped {above} above the table, from {excerpt(layout.title[0])}")
    if layout.header is None and hints.header is None:
        remarks.append("found no header, so the first row is data (--header if it is not)")
    line_end = "\r\n" if head[0].endswith("\r\n") else "\n"
    style = TextStyle(layout.dialect.separator, line_end, hints.encoding, marked)
    place = functools.partial(_place, data, layout)
    return Table(path, cells, layout.header, place, style, remarks)


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _parse(data: bytes, separator: str, width: int, skip: int) -> pl.DataFrame:
    schema = dict.fromkeys(numbered_names(width), pl.String)
    if not data:
        return pl.DataFrame(schema=schema)
    return pl.read_csv(data, has_header=False, separator=separator, schema=schema, skip_lines=skip)


def _parse_regular(data: bytes, layout: Layout) -> pl.DataFrame | None:
    """The cells, if each line is a whole row. Polars is fast, but pads or refuses any other."""
    separator = layout.dialect.separator
    lone_returns = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
    if lone_returns or (b"\t" in data if separator == " " else layout.dialect.padded):
        return None
    try:
        cells = _parse(data, separator, layout.width, layout.start)
    except pl.exceptions.PolarsError:
        return None
    if separator == " ":
        return None if any(cells.null_count().row(0)) else cells
    if layout.width == 1 or not cells.to_series(-1).has_nulls():
        return cells
    # Only the count of separators tells an empty last cell from a short or blank line.
    found = data.count(separator.encode())
    found -= sum(line.count(separator) for line in islice(_lines(data), layout.start))
    if b'"' in data:
        found -= sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    return cells if found == cells.height * (layout.width - 1) else None


def _rows(data: bytes, layout: Layout) -> Iterator[Record]:
    return layouts.records(islice(_lines(data), layout.start, None), layout.dialect, strict=True)


def _make_regular(data: bytes, layout: Layout) -> bytes:
    """The rows as plain CSV, or an error that names the line which is no row."""
    regular = io.StringIO()
    writer, width, line = csv.writer(regular), layout.width, layout.start + 1
    try:
        for row in _rows(data, layout):
            cells = row.cells
            if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
                writer.writerow(cells[:width])
            elif row.filled:
                raise ValueError(
                    f"line {layout.start + row.start + 1} has {counted(len(cells), 'cell')} where "
                    f"the table has {width}: {excerpt(layout.dialect.separator.join(cells))}; "
                    "mend the line, or see --separator and --skip"
                )
            else:
                writer.writerow([""] * width)
            line = layout.start + row.end + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a quote that is not closed properly ({error})") from None
    return regular.getvalue().encode()


def _place(data: bytes, layout: Layout, row: int) -> str:
    if layout.width == 1:
        return f"row {row + 1}"  # Its blank lines are rows too.
    return f"line {layout.start + next(islice(_rows(data, layout), row, None)).start + 1}"
