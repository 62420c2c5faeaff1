"""Reads the numbers in a table's cells, however they are written."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from qframe.cli.terminal import excerpt

MISSING = frozenset(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n", "?", ".", "-", "\u2014"]
)
_OTHER_MARK = {".": ",", ",": "."}
CURRENCIES = "$€£¥₹"
_AMOUNT = rf"^[-(]?([{CURRENCIES}]\s*[-(]?\d[\d.,\s]*|\d[\d.,\s]*[{CURRENCIES}%])\)?$"
_SAMPLE_ROWS = 2000
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum, pl.Null)


@dataclass(frozen=True)
class Column:
    """A column read as numbers.

    Attributes
    ----------
    values : floats, null where the cell is missing or is no number.
    words : the cells that are neither numbers nor missing, null elsewhere; None if there are none.
    """

    values: pl.Series
    words: pl.Series | None = None

    @property
    def n_filled(self) -> int:
        return self.values.count() + (0 if self.words is None else self.words.count())

    def without(self, row: int) -> "Column":
        words = None if self.words is None else self.words.clone().scatter(row, None)
        values = self.values.clone().scatter(row, None)
        return Column(values, words if words is not None and words.count() else None)


def read(cells: Mapping[str, pl.Series], decimal: str | None) -> dict[str, Column]:
    """Read columns of any type. `decimal` is the decimal mark, if the user gave it."""
    texts = {n: c.cast(pl.String) for n, c in cells.items() if c.dtype in _TEXT_TYPES}
    others = {n: c for n, c in cells.items() if n not in texts and not _holds_numbers(c)}
    frame = pl.DataFrame([texts.get(name, column) for name, column in cells.items()])
    floats = frame.with_columns(
        (pl.lit(None) if name in others else pl.col(column.name))
        .cast(pl.Float32 if column.dtype == pl.Float32 else pl.Float64, strict=False)
        .alias(column.name)
        for name, column in cells.items()
    ).fill_nan(None)
    columns = {n: Column(values, others.get(n)) for n, values in zip(cells, floats, strict=True)}
    unparsed = {}
    for name, column in list(texts.items()):
        n_plain = columns[name].values.count()
        if 2 * n_plain < column.count() and (amounts := _amounts(column, n_plain)) is not None:
            unparsed[name] = amounts
        elif n_plain == 0 and _is_free_text(column):
            columns[name] = Column(columns[name].values, texts.pop(name))
        elif n_plain < column.count():
            unparsed[name] = clean(column)
    try_both_marks = decimal is None
    if decimal is None:
        decimal = _decimal_mark(unparsed, texts)
    if decimal == ",":
        unparsed = {name: unparsed.get(name, column) for name, column in texts.items()}
    for name, column in unparsed.items():
        values = _parse(column, decimal)
        if try_both_marks and values.count() < column.count():
            other = _parse(column, _OTHER_MARK[decimal])
            values = other if other.count() == column.count() else values
        words = column.set(values.is_not_null(), None)
        columns[name] = Column(values, words if words.count() else None)
    return columns


def clean(cells: pl.Series) -> pl.Series:
    """The cells without surrounding space, and null where they say that a value is missing."""
    cell = pl.first().str.strip_chars()
    missing = cell.str.to_lowercase().is_in(list(MISSING))
    return cells.to_frame().select(pl.when(~missing).then(cell)).to_series()


def _holds_numbers(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype == pl.Boolean


def _amounts(cells: pl.Series, n_plain: int) -> pl.Series | None:
    """The cells without the currency or percent sign that most of them have, if there is one."""
    sample = clean(cells.head(_SAMPLE_ROWS)).drop_nulls()
    signs = sample.str.extract(f"([{CURRENCIES}%])").filter(sample.str.contains(_AMOUNT))
    if 2 * len(signs) <= len(sample):
        return None
    sign = signs.mode().sort()[0]
    if sign == "%" and n_plain:
        return None  # Among percentages, a bare 0.5 may mean 50%.
    # Accountants put a negative amount in brackets.
    return clean(cells).str.replace(rf"\s*[{sign}]\s*", "").str.replace(r"^\((.*)\)$", "-${1}")


def _is_free_text(cells: pl.Series) -> bool:
    """Whether a long column starts with only words, so that the rest need not be parsed."""
    sample = clean(cells.drop_nulls().head(_SAMPLE_ROWS))
    return sample.count() == _SAMPLE_ROWS and not any(_parse(sample, mark).count() for mark in ".,")


def _parse(cells: pl.Series, decimal: str) -> pl.Series:
    """Numbers with the given decimal mark, and with any marks between their thousands."""
    group = _OTHER_MARK[decimal]
    between = f"[{group}' \u2019\xa0\u202f]"
    whole = f"[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+|[0-9]*"
    number = f"^[-+\u2212]?(?:{whole})(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$"
    cell = pl.first()
    plain = cell.cast(pl.Float64, strict=False)
    rewritten = (
        pl.when(cell.str.contains(number))
        .then(cell)
        .str.replace_many(
            [group, "'", " ", "\u2019", "\xa0", "\u202f", decimal, "\u2212"],
            ["", "", "", "", "", "", ".", "-"],
        )
        .cast(pl.Float64, strict=False)
    )
    if decimal == ".":
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count():
            return values.fill_nan(None)
        rewritten = plain.fill_null(rewritten)
    return cells.to_frame().select(rewritten).to_series().fill_nan(None)


def _decimal_mark(unparsed: Mapping[str, pl.Series], texts: Mapping[str, pl.Series]) -> str:
    """The mark that the table's numbers use. A cell such as 1,234 says nothing on its own."""
    with_commas = {}
    for name, cells in unparsed.items():
        marked = cells.filter(cells.str.contains(",", literal=True)).head(_SAMPLE_ROWS)
        sample = cells.drop_nulls().head(_SAMPLE_ROWS)
        if len(marked) and 2 * max(_parse(sample, mark).count() for mark in ".,") > len(sample):
            with_commas[name] = marked
    ambiguous = with_commas or _with_points_for_thousands(texts)
    if not ambiguous:
        return "."
    votes = dict.fromkeys(".,", 0)
    for name, cells in texts.items():
        sample = unparsed.get(name, cells).drop_nulls().head(_SAMPLE_ROWS)
        if name in with_commas:
            sample = pl.concat([with_commas[name], sample])
        point, comma = (_parse(sample, mark).is_not_null() for mark in ".,")
        if 2 * (point | comma).sum() > len(sample):
            votes["."] += int((point & ~comma).sum())
            votes[","] += int((comma & ~point).sum())
    if votes["."] == votes[","]:
        name, cells = next(iter(ambiguous.items()))
        raise ValueError(
            f"{excerpt(cells[0])} in column {name!r} may have a mark for decimals or for "
            "thousands; name the file's decimal mark with --decimal '.' or --decimal ','"
        )
    return max(votes, key=votes.__getitem__)


def _with_points_for_thousands(texts: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """The cells with a point, from columns that have both 987 and 1.234 and no other form."""
    if not texts:
        return {}
    samples = pl.DataFrame([cells.head(_SAMPLE_ROWS) for cells in texts.values()])
    grouped, hundreds = r"^-?[1-9]\d{0,2}\.\d{3}$", r"^-?\d{3}$"
    cell = pl.all().str
    suspects = samples.select(
        cell.contains(grouped).any()
        & cell.contains(hundreds).any()
        & cell.contains(rf"{grouped}|^[^.]*$").all()
    ).row(0)
    return {
        name: sample.filter(sample.str.contains(grouped))
        for name, sample, suspect in zip(texts, samples, suspects, strict=True)
        if suspect
    }
