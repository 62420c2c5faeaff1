"""Tells measurements from numbers that only name or count rows, and from text."""

import re

import polars as pl

from qframe.cli.notation import Column
from qframe.cli.terminal import excerpt

DATES = "dates or times"
_SAMPLE = 2000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_ENDINGS = frozenset(["id", "uid", "uuid", "guid", "zip", "zipcode", "postcode", "phone"])
_ID_IF_DISTINCT = frozenset(["index", "idx", "key", "row", "rownames", "no", "nr", "unnamed"])
_DATE_ENDINGS = frozenset(["date", "datetime", "timestamp"])
_DATE = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4})"
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$"
# A number with a unit, a currency sign, brackets or a trailing minus.
_DECORATED = r"^[^\d]{0,7}\d[\d.,]*[^\d]{0,8}$"
# Whole numbers are IDs when chance would have repeated some this often, and none repeats.
_EXPECTED_TIES = 20


def excuse(given_name: str | None, cells: pl.Series, column: Column) -> str | None:
    """Why a column is no measurement, or None if it is one, though some cells may be faulty."""
    name = (given_name or "").strip()
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    values = column.values.drop_nulls()
    if re.fullmatch(r"cluster(_\d+)?", name.lower()):
        return "earlier labels"
    if cells.dtype == pl.Boolean:
        return "true or false"
    if words[-1] in _ID_ENDINGS and (column.words is not None or _are_whole(values)):
        return "ID"
    if column.words is not None and not _is_meant_as_numbers(len(values), column.words):
        text = column.words.drop_nulls()
        is_date = text.head(_SAMPLE).str.contains(_DATE).all()
        return DATES if is_date else f"text such as {excerpt(text[0])}"
    if values.is_empty():
        return "empty"
    if words[-1] in _DATE_ENDINGS:
        return DATES
    if not _are_whole(values):
        return None
    written = cells.drop_nulls().head(_SAMPLE).cast(pl.String).str.strip_chars()
    if written.str.contains(_COMPACT_DATE).all():
        return DATES
    if len(padded := written.filter(written.str.contains(r"^0\d+$"))):
        return f"codes such as {excerpt(padded[0])}"
    if len(values) > 3 and _counts_rows(values):
        return "row numbers"
    unnamed = given_name is not None and name in ("", "#")
    suspect = unnamed or words[-1] in _ID_IF_DISTINCT or name.startswith("__index_level_")
    return "ID" if _never_repeats(values, suspect) else None


def _is_meant_as_numbers(n_numbers: int, words: pl.Series) -> bool:
    n_words = words.count()
    if n_numbers >= n_words:
        return True
    sample = words.drop_nulls().head(_SAMPLE)
    return 20 * n_numbers >= n_words and sample.str.contains(_DECORATED).all()


def _are_whole(values: pl.Series) -> bool:
    return all((part == part.floor()).all() for part in (values.head(_SAMPLE), values))


def _counts_rows(values: pl.Series) -> bool:
    return abs(values[-1] - values[0]) == len(values) - 1 and (values.diff().abs() == 1).all()


def _never_repeats(values: pl.Series, suspect: bool) -> bool:
    low, high = values.to_frame().select(pl.first().min(), high=pl.first().max()).row(0)
    n, span = len(values), high - low + 1
    unlikely = n * (n - 1) / 2 > _EXPECTED_TIES * span or (n == span and n >= 12)
    return n <= span and (suspect or unlikely) and values.n_unique() == n
