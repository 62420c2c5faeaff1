"""Finds the separator, the header and the start of the data from a text file's first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from qframe.cli.reading import splitting
from qframe.cli.reading.notation import CURRENCIES, MISSING

# Most reliable first: commas and spaces also occur inside numbers and text.
_SEPARATORS = "\t;|, "
_NUMBER = re.compile(
    rf"[-+\u2212(]?(?:[{CURRENCIES}]\s?-?)?[.,]?\d(?:[\d.,'\xa0\u202f]*\d)?\.?(?:[eE][-+]?\d+)?"
    rf"(?:[\xa0\u202f ]?[{CURRENCIES}%])?[-)]?"
)
_WHOLE = re.compile(r"-?\d{1,18}")
_YEARS = range(1800, 2200)


@dataclass(frozen=True)
class Hints:
    """What the user said of a text file. What is None is detected."""

    separator: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class TextStructure:
    """Where the table is in a text file.

    Attributes
    ----------
    separator : a space stands for any run of spaces and tabs.
    title : the lines above the table.
    start : how many lines come before the first row of data.
    """

    separator: str
    width: int
    header: list[str] | None
    title: Sequence[str]
    start: int


@dataclass(slots=True)
class Record:
    """The cells of the lines from `start` up to `end`."""

    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def named(self) -> int:
        """How many columns it would name. A first column of row names needs no name."""
        return self.filled + (not self.cells[0].strip())


def find(lines: Sequence[str], hints: Hints) -> TextStructure:
    """The structure of a file that begins with `lines`."""
    separators = hints.separator or _SEPARATORS
    skipped = hints.skip or 0
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1])):  # as spreadsheets read it
        separators, skipped = hints.separator or declared[1], max(skipped, 1)
    lines = ["\n"] * skipped + list(lines[skipped:])
    if not any(line.strip() for line in lines):
        raise ValueError("there are no rows of data" + " after --skip" * bool(hints.skip))
    separator, rows, width = _split(lines, separators)
    numeric = _numeric_columns(rows, width)
    if hints.skip is None:
        rows = rows[_first_row(rows, width, numeric, separator) :]
    first_row = rows[0]
    names = _names(first_row, rows[1:], width, separator)
    has_header = hints.header
    if has_header is None:
        has_header = _is_header(names, rows[1:], numeric)
    title = [line.strip() for line in lines[: first_row.start] if line.strip()]
    if has_header and len(names) < width:
        raise ValueError(
            f"the header on line {first_row.start + 1} names {len(names)} of the {width} columns; "
            "add the missing names, or see --separator and --skip"
        )
    if has_header:
        return TextStructure(separator, len(names), names, title, first_row.end)
    if title and width == 2 and separator == "," and hints.separator is None:
        _refuse_decimal_commas(rows)
    return TextStructure(separator, width, None, title, first_row.start)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _is_word(cell: str) -> bool:
    return not _is_number(cell) and cell.strip().lower() not in MISSING


def _split(lines: Sequence[str], separators: str) -> tuple[str, list[Record], int]:
    """The split that gives the most rows of one width, with numbers among their cells."""
    candidates, text = [], "".join(lines)
    # One separator that does not occur stands for a table of one column.
    for separator in [s for s in separators if s in text or s == separators[0]]:
        found = splitting.split(text, separator).rows()
        rows = [Record(cells, start, end) for cells, start, end, blank in found if not blank]
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda width: (widths[width], width))
        body = [row.cells for row in rows if len(row.cells) == width][-5:]
        numbers = [_is_number(cell) for cells in body for cell in cells]
        splits = width > 1 and (any(numbers) or separator != " ")
        rank = (splits, any(numbers), widths[width], all(numbers[-width:]))
        candidates.append((rank, (separator, rows, width)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _numeric_columns(rows: list[Record], width: int) -> list[int]:
    """The columns that hold numbers in the later rows, which are past any title."""
    body = [row.cells for row in rows if len(row.cells) == width and row.filled]
    body = body[len(body) // 2 :][:15]
    return [
        index
        for index, cells in enumerate(zip(*body, strict=True))
        if sum(map(_is_number, cells)) > sum(map(_is_word, cells))
    ]


def _first_row(rows: list[Record], width: int, numeric: list[int], separator: str) -> int:
    """The index of the header or, if there is none, of the first row of data."""
    max_filled = max(row.filled for row in rows if len(row.cells) == width)

    def is_full(row: Record) -> bool:
        return 2 * row.named > max_filled and row.filled > 0

    def is_data(row: Record) -> bool:
        if len(row.cells) != width:
            return len(row.cells) > 1 and all(map(_is_number, row.cells))
        cells = [row.cells[index] for index in numeric]
        return is_full(row) and any(map(_is_number, cells)) and not any(map(_is_word, cells))

    def follows_gap(index: int) -> bool:
        return rows[index - 1].end < rows[index].start or not rows[index - 1].filled

    data = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    named = [
        index
        for index, row in enumerate(rows[:data])
        if is_full(row)
        and (len(row.cells) == width or (index == data - 1 and len(row.cells) > 1))
        and (not numeric or any(map(_is_word, row.cells)))
    ]
    if named and data < len(rows) and _is_header(rows[data].cells, rows[data + 1 :], numeric):
        # Numbers that name columns, such as years, outrank words that are fewer or set apart.
        fuller = all(rows[index].named < rows[data].named for index in named)
        if fuller or follows_gap(data):
            return data
    if separator == " ":
        named = [i for i in named if len(_names(rows[i], rows[data:], width, separator)) == width]
    # Of rows that are equally full, one without numbers is the likelier header.
    textual = [i for i in named if not any(map(_is_number, rows[i].cells))]
    if textual and max(rows[i].named for i in textual) >= max(rows[i].named for i in named):
        # Where any title fills a row, only its place tells it from a header.
        named = textual[-1:] if separator == " " or width == 1 else textual
    if named:
        # A blank line sets a title apart; of the rows below it, the fullest names the columns.
        gaps = list(filter(follows_gap, named[1:]))
        below = [index for index in named if index >= max(gaps, default=0)]
        return max(below, key=lambda index: rows[index].named)
    # Rows with many empty cells may lead the data; a title has one cell, and that is text.
    while data > 0 and len(rows[data - 1].cells) == width:
        above = rows[data - 1]
        if above.filled <= 1 and _is_word(above.cells[0]):
            break
        data -= 1
    return min(data, len(rows) - 1)


def _names(row: Record, below: list[Record], width: int, separator: str) -> list[str]:
    """The row's cells as column names, lined up with the rows below it."""
    names = list(row.cells)
    if separator == " " and names[0] == "#" and len(names) == width + 1:
        del names[0]  # as numpy.savetxt writes a header
    while len(names) > width and not names[-1].strip():
        names.pop()
    body = [other.cells for other in below if len(other.cells) == width]
    if len(names) == width - 1 > 1 and body:
        first = [cells[0] for cells in body]
        counted = first == [str(number) for number in range(1, len(first) + 1)]
        if not any(cells[-1].strip() for cells in body):
            names.append("")
        elif counted or (all(map(_is_word, first)) and len(set(first)) == len(first)):
            names.insert(0, "")  # as R writes row names
    return names


def _is_header(names: list[str], below: list[Record], numeric: list[int]) -> bool:
    if not numeric or not below:
        return any(map(_is_word, names)) and not any(map(_is_number, names))
    if len(names) <= numeric[-1]:
        return not any(map(_is_number, names))
    cells = [names[index].strip() for index in numeric]
    numbers = [cell for cell in cells if _is_number(cell)]
    words = [cell for cell in cells if _is_word(cell)]
    if not numbers:
        return bool(words)
    if not all(_WHOLE.fullmatch(cell) for cell in numbers):
        return False
    if words and not any(word[0].isdigit() for word in words):
        return True
    named = [index for index in numeric if index > 0 or names[0].strip()]
    return len(named) == len(numbers) and _are_column_names(numbers, below, named)


def _are_column_names(numbers: list[str], below: list[Record], numeric: list[int]) -> bool:
    """Whether whole numbers are names, such as years or 0, 1, 2, and not a first row of data."""
    values = [int(number) for number in numbers]
    steps = {later - earlier for earlier, later in pairwise(values)}
    body = [[row.cells[i] for i in numeric] for row in below if len(row.cells) > numeric[-1]]
    if not body or len(steps) > 1 or min(steps, default=1) < 1:
        return False
    if all(value in _YEARS for value in values):
        others = [cell.strip() for cells in body for cell in cells]
        return not any(_WHOLE.fullmatch(cell) and int(cell) in _YEARS for cell in others)
    if values == list(range(len(values))) and len(values) > 3:
        return True
    # A writer that gives every other row a fraction would have given this one a fraction too.
    regular = values == list(range(len(values))) or len(values) > 2
    return regular and not any(_WHOLE.fullmatch(c.strip()) for cells in body for c in cells)


def _refuse_decimal_commas(rows: list[Record]) -> None:
    if all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows):
        raise ValueError(
            f"{','.join(rows[0].cells)!r} on line {rows[0].start + 1} may be two cells or one "
            "number with a decimal comma; pass --separator ',' for two, or --separator ';' for one"
        )
