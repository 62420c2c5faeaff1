"""Reads delimited text with every cell as a string, so that nothing is altered."""

import re
from itertools import islice
from pathlib import Path

import polars as pl

from qframe._util.table import counted
from qframe.cli.reading import sniffing, splitting
from qframe.cli.reading.sniffing import Hints, TextStructure
from qframe.cli.reading.table import Table, TextStyle, numbered_names
from qframe.cli.terminal import excerpt

_HEAD_LINES, _HEAD_CHARACTERS = 200, 1 << 20
_LINE = re.compile(rf"[^\r\n]*+(?:{splitting.LINE_END})|[^\r\n]+")


def read(path: Path, text: str, hints: Hints) -> Table:
    has_bom = text.startswith("\ufeff")
    head = _head(text, has_bom, hints.skip or 0)
    try:
        structure = sniffing.find(head, hints)
        body = text[has_bom + sum(map(len, head[: structure.start])) :].rstrip("\r\n")
        cells = _parse_regular(body, structure)
        if cells is None:
            cells = _parse_irregular(body, structure)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

    notes = []
    if structure.title:
        above = counted(len(structure.title), "line")
        notes.append(f"skipped {above} above the table, from {excerpt(structure.title[0])}")
    if structure.header is None and hints.header is None:
        notes.append("found no header, so the first row is data (--header if it is not)")
    line_end = "\r\n" if head[0].endswith("\r\n") else "\n"
    style = TextStyle(structure.separator, line_end, hints.encoding, has_bom)

    def locate(row: int) -> str:
        return f"line {_rows(body, structure)['line'][row]}"

    return Table(path, cells, structure.header, locate, style, notes)


def _head(text: str, start: int, skip: int) -> list[str]:
    """The skipped lines, and enough of those after them to show the structure."""
    lines = (match[0] for match in _LINE.finditer(text, start))
    head, size = list(islice(lines, skip)), 0
    for line in islice(lines, _HEAD_LINES):
        head.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS:
            break
    return head


def _parse_regular(body: str, structure: TextStructure) -> pl.DataFrame | None:
    """The cells, if the text is strict CSV. Polars' reader is fast, but undefined on any other."""
    separator, schema = (
        structure.separator,
        dict.fromkeys(numbered_names(structure.width), pl.String),
    )
    if not body:
        return pl.DataFrame(schema=schema)
    # Without a line in front, Polars would take text that opens with `x^` for a zlib stream.
    data = b"\n" + body.encode()
    if (
        (b"\r" in data and data.count(b"\r") != data.count(b"\r\n"))
        or (separator == " " and b"\t" in data)
        or not splitting.quotes_are_regular(data, separator)
    ):
        return None
    try:
        cells = pl.read_csv(
            data, has_header=False, separator=separator, schema=schema, skip_lines=1
        )
    except pl.exceptions.PolarsError:
        return None
    if separator == " ":
        return None if any(cells.null_count().row(0)) else cells
    if structure.width == 1 or not cells.to_series(-1).has_nulls():
        return cells
    # Only the count of separators tells an empty last cell from a short or blank line.
    found = data.count(separator.encode())
    if b'"' in data:
        found -= sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    return cells if found == cells.height * (structure.width - 1) else None


def _parse_irregular(body: str, structure: TextStructure) -> pl.DataFrame:
    """The cells, or an error that names a line with the wrong number of cells."""
    rows, cells = _rows(body, structure), pl.col("cells").list
    # Only empty cells may be too many, and only an empty row may have too few.
    surplus = (
        pl.when(cells.len() > structure.width).then(cells.slice(structure.width)).otherwise("cells")
    )
    uneven = rows.filter(cells.len() != structure.width)
    faulty = uneven.filter(surplus.list.join("").str.strip_chars() != "")
    if faulty.height:
        line, found = faulty["line"][0], faulty["cells"][0].to_list()
        raise ValueError(
            f"line {line} has {counted(len(found), 'cell')} where the table has {structure.width}: "
            f"{excerpt(structure.separator.join(found))}; "
            "mend the line, or see --separator and --skip"
        )
    return rows.select(
        cells.get(index, null_on_oob=True).replace("", None).alias(name)
        for index, name in enumerate(numbered_names(structure.width))
    )


def _rows(body: str, structure: TextStructure) -> pl.DataFrame:
    """Each row's `cells` and `line`. A blank line is a row only in a table of one column."""
    rows = splitting.split(body, structure.separator)
    if structure.width > 1:
        rows = rows.filter(~pl.col("blank"))
    return rows.select("cells", line=pl.col("start") + structure.start + 1)
