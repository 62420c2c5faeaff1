"""Reads the numbers in a table's cells, however they are written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from qframe.cli.terminal import excerpt

MISSING = frozenset(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n", "?", ".", "-", "\u2014"]
)
_OTHER_MARK = {".": ",", ",": "."}
_AMOUNT = re.compile(r"-?([$€£¥₹])\s?-?\d[\d.,\s]*|-?\d[\d.,\s]*([$€£¥₹%])")
_SAMPLE = 2000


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


def read(cells: Mapping[str, pl.Series], decimal: str | None) -> dict[str, Column]:
    """Read columns of numbers or strings. `decimal` is the decimal mark, if the user gave it."""
    if not cells:
        return {}
    frame = pl.DataFrame(list(cells.values()))
    floats = frame.select(
        pl.col(c.name) if c.dtype == pl.Float32 else pl.col(c.name).cast(pl.Float64, strict=False)
        for c in frame
    ).fill_nan(None)
    columns = {name: Column(values) for name, values in zip(cells, floats, strict=True)}
    texts = {name: column for name, column in cells.items() if column.dtype == pl.String}
    untidy = {}
    for name, column in list(texts.items()):
        n_plain = columns[name].values.count()
        if n_plain == 0 and (amounts := _without_symbol(column)) is not None:
            untidy[name] = amounts
        elif n_plain == 0 and _is_prose(column):
            columns[name] = Column(columns[name].values, texts.pop(name))
        elif n_plain < column.count():
            untidy[name] = tidy(column)
    may_differ = decimal is None
    if decimal is None:
        decimal = _decimal_mark(untidy, texts)
    if decimal == ",":
        untidy = {name: untidy.get(name, column) for name, column in texts.items()}
    for name, column in untidy.items():
        values = _parse(column, decimal)
        if may_differ and values.count() < column.count():
            other = _parse(column, _OTHER_MARK[decimal])
            values = other if other.count() == column.count() else values
        words = column.set(values.is_not_null(), None)
        columns[name] = Column(values, words if words.count() else None)
    return columns


def tidy(cells: pl.Series) -> pl.Series:
    """The cells without surrounding space, and null where they say that a value is missing."""
    cell = pl.first().str.strip_chars()
    missing = cell.str.to_lowercase().is_in(list(MISSING))
    return cells.to_frame().select(pl.when(~missing).then(cell)).to_series()


def _without_symbol(cells: pl.Series) -> pl.Series | None:
    """The cells as bare amounts, if all have the same currency or percent sign."""
    sample = tidy(cells.head(_SAMPLE)).drop_nulls()
    symbol = _AMOUNT.fullmatch(sample[0]) if len(sample) else None
    if symbol is None:
        return None
    sign, cells = symbol[1] or symbol[2], tidy(cells)
    if not cells.str.contains(sign, literal=True).all():
        return None
    return cells.str.replace(rf"\s?[{sign}]\s?", "")


def _is_prose(cells: pl.Series) -> bool:
    """Whether a long column opens with nothing but words, which spares parsing the rest."""
    sample = tidy(cells.drop_nulls().head(_SAMPLE))
    return sample.count() == _SAMPLE and not any(_parse(sample, mark).count() for mark in ".,")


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
    return cells.to_frame().select(rewritten.fill_nan(None)).to_series()


def _decimal_mark(untidy: Mapping[str, pl.Series], texts: Mapping[str, pl.Series]) -> str:
    """The mark that the table's numbers use. A cell such as 1,234 says nothing on its own."""
    with_commas = {}
    for name, cells in untidy.items():
        marked = cells.filter(cells.str.contains(",", literal=True)).head(_SAMPLE)
        sample = cells.drop_nulls().head(_SAMPLE)
        if len(marked) and 2 * max(_parse(sample, mark).count() for mark in ".,") > len(sample):
            with_commas[name] = marked
    doubtful = with_commas or _with_points_for_thousands(texts)
    if not doubtful:
        return "."
    votes = dict.fromkeys(".,", 0)
    for name, cells in texts.items():
        sample = with_commas.get(name, untidy.get(name, cells).drop_nulls().head(_SAMPLE))
        point, comma = (_parse(sample, mark).is_not_null() for mark in ".,")
        if 2 * (point | comma).sum() > len(sample):
            votes["."] += int((point & ~comma).sum())
            votes[","] += int((comma & ~point).sum())
    if votes["."] == votes[","]:
        name, cells = next(iter(doubtful.items()))
        raise ValueError(
            f"{excerpt(cells[0])} in column {name!r} may have a mark for decimals or for "
            "thousands; name the file's decimal mark with --decimal '.' or --decimal ','"
        )
    return max(votes, key=votes.__getitem__)


def _with_points_for_thousands(texts: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """The cells with a point, from columns that have both 987 and 1.234 and no other form."""
    if not texts:
        return {}
    samples = pl.DataFrame([cells.head(_SAMPLE) for cells in texts.values()])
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
