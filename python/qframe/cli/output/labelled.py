"""Writes a table back with its labels."""

import codecs
import gzip
import sys
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl
import polars.selectors as cs

from qframe._util.atomic import replacing
from qframe.cli.columns.features import Features
from qframe.cli.reading.formats import PARQUET, Format
from qframe.cli.reading.table import Table, TextStyle, unused_name
from qframe.cli.terminal import note
from qframe.typing import Labels

_LABEL = "cluster"
_CELLS_PER_BATCH = 1 << 21
# What can start a formula (CSV injection), full-width signs included. Spaces may be trimmed first.
_FORMULA = r"^[\t\r\n]|^\s*[-+=@\uff0d\uff0b\uff1d\uff20]"
_SIGNED_NUMBER = r"^ *[-+][0-9.,]*([0-9.][eE][-+]?[0-9]+)?%? *$"


def note_label_name(names: list[str]) -> None:
    if (name := unused_name(_LABEL, names)) != _LABEL:
        note(f"the table has a column {_LABEL!r} already, so the new one is {name!r}")


def write(table: Table, features: Features, clusters: Labels, path: Path | None) -> None:
    """Write to `path` in the format that its name asks for, or as text to standard output."""
    labels = features.labels_for_all_rows(clusters).alias(unused_name(_LABEL, table.names))
    if path is None:
        # Under `python -u`, sys.stdout.buffer may write only a part of what it is given.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            _write_text(table, labels, "", stdout)
        return
    form = Format.of(path)
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            if form.suffix in PARQUET:
                _with_numbers(table, features).write_parquet(labels, file)
            elif form.suffix == ".npy":
                np.save(file, _matrix(_with_numbers(table, features).cells, labels))
            elif form.gzipped:
                with gzip.GzipFile(path.stem, "wb", compresslevel=3, fileobj=file) as packed:
                    _write_text(table, labels, form.suffix, cast(IO[bytes], packed))
            else:
                _write_text(table, labels, form.suffix, file)
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"cannot write {path}: {error}") from None


def _style(given: TextStyle | None, suffix: str) -> TextStyle:
    given = given or TextStyle()
    if suffix == ".csv" and given.separator not in ",;":
        return replace(given, separator=",")
    # Between spaces, an empty label would not show.
    if suffix in (".tsv", ".tab") or given.separator == " ":
        return replace(given, separator="\t")
    return given


def _write_text(table: Table, labels: pl.Series, suffix: str, file: IO[bytes]) -> None:
    style = _style(table.style, suffix)
    header = pl.Series([*(table.header or table.names), labels.name]).replace("", None)
    frame = pl.DataFrame([*map(table.for_text, table.names), labels.alias(_LABEL)])
    if table.style is None:
        header = header.to_frame().select(_escape_formulas(pl.all())).to_series()
        frame = frame.with_columns(_escape_formulas(cs.string() | cs.categorical() | cs.enum()))
    text = codecs.getwriter(style.encoding)(file)
    text.write("\ufeff" * style.byte_order_mark)
    # Polars writes only UTF-8, and reports a closed pipe or a full disk without its error number.
    batches = frame.iter_slices(1 + _CELLS_PER_BATCH // frame.width)
    for rows in (header.to_frame().transpose(), *batches):
        text.write(
            rows.write_csv(
                include_header=False, separator=style.separator, line_terminator=style.line_end
            )
        )


def _escape_formulas(cells: pl.Expr) -> pl.Expr:
    """An apostrophe in front makes a spreadsheet take the cell for text."""
    text = cells.cast(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text).name.keep()


def _with_numbers(table: Table, features: Features) -> Table:
    """The table with its clustered text as numbers, wherever that loses nothing."""
    if table.style is None:
        return table
    columns = []
    for name, cells in zip(table.names, table.cells, strict=True):
        if (numbers := features.numbers.get(name)) is not None:
            whole = cells.cast(pl.Int64, strict=False)
            cells = whole if whole.count() >= numbers.count() else numbers
        columns.append(cells)
    return replace(table, source=pl.DataFrame(columns))


def _matrix(cells: pl.DataFrame, labels: pl.Series) -> np.ndarray:
    if not all(dtype.is_numeric() for dtype in cells.dtypes):
        raise ValueError(
            "a .npy file holds only numbers, unlike this table; write .csv or .parquet"
        )
    return cells.with_columns(cs.decimal().cast(pl.Float64), labels.alias(_LABEL)).to_numpy()
