"""Writes a table back with its labels."""

import codecs
import csv
import gzip
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl

from qframe._util.atomic import replacing
from qframe.cli.features import Features
from qframe.cli.reading import PARQUET, Format
from qframe.cli.table import Table, TextStyle, unused_name
from qframe.cli.terminal import note
from qframe.typing import Labels

_LABEL = "cluster"
_CELLS_AT_ONCE = 1 << 21


def check_targets(targets: Mapping[str, Path | None], inputs: list[Path]) -> None:
    """Refuse, before any work, a path that cannot be written or would cost the user a file."""
    taken = dict.fromkeys(inputs, "the input")
    for option, path in targets.items():
        if path is None:
            continue
        for other, owner in taken.items():
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise ValueError(f"{option} {path} would overwrite {owner}; choose another name")
        if not path.parent.is_dir():
            raise ValueError(f"{option} {path}: there is no folder {path.parent}")
        taken[path] = f"the file of {option}"


def note_label_name(names: list[str]) -> None:
    if (name := unused_name(_LABEL, names)) != _LABEL:
        note(f"the table has a column {_LABEL!r} already, so the new one is {name!r}")


def write(table: Table, features: Features, found: Labels, path: Path | None) -> None:
    """Write to `path` in the format that its name asks for, or as text to standard output."""
    name, labels = unused_name(_LABEL, table.names), features.spread(found)
    if path is None:
        # Under `python -u`, sys.stdout.buffer may write only a part of what it is given.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            _write_text(table, labels, name, _style(table.style, ""), stdout)
        return
    form = Format.of(path)
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            if form.suffix in PARQUET:
                frame = _typed(table, features).with_columns(labels.alias(_LABEL))
                frame.columns = [*_parquet_names(table), name]
                frame.write_parquet(file, metadata=table.metadata or None)
            elif form.suffix == ".npy":
                np.save(file, _matrix(table, features, labels))
            elif form.gzipped:
                with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=3) as packed:
                    style = _style(table.style, form.suffix)
                    _write_text(table, labels, name, style, cast(IO[bytes], packed))
            else:
                _write_text(table, labels, name, _style(table.style, form.suffix), file)
        except pl.exceptions.PolarsError as error:
            raise ValueError(
                f"cannot write {path}: {error}; a .parquet file holds any column"
            ) from None


def _style(given: TextStyle | None, suffix: str) -> TextStyle:
    given = given or TextStyle()
    if suffix == ".csv" and given.separator not in ",;":
        return replace(given, separator=",")
    # Between spaces, an empty label would not show.
    if suffix in (".tsv", ".tab") or given.separator == " ":
        return replace(given, separator="\t")
    return given


def _write_text(
    table: Table, labels: pl.Series, name: str, style: TextStyle, file: IO[bytes]
) -> None:
    text = codecs.getwriter(style.encoding)(file)
    text.write("\ufeff" * style.byte_order_mark)
    header = csv.writer(text, delimiter=style.separator, lineterminator=style.line_end)
    header.writerow([*(table.header or table.names), name])
    frame = table.cells.with_columns(labels.alias(_LABEL))
    # Polars writes only UTF-8, and reports a closed pipe or a full disk without its error number.
    for rows in frame.iter_slices(1 + _CELLS_AT_ONCE // frame.width):
        text.write(
            rows.write_csv(
                include_header=False, separator=style.separator, line_terminator=style.line_end
            )
        )


def _parquet_names(table: Table) -> list[str]:
    distinct = table.header is not None and len(set(table.header)) == len(table.header)
    return list(table.header or ()) if distinct else table.names


def _typed(table: Table, features: Features) -> pl.DataFrame:
    """The cells, with the clustered text as numbers wherever that loses nothing."""
    columns = []
    for name, cells in zip(table.names, table.cells, strict=True):
        if table.style is not None and name in features.numbers:
            for typed in (cells.cast(pl.Int64, strict=False), features.numbers[name]):
                if typed.count() >= features.numbers[name].count():
                    cells = typed
                    break
        columns.append(cells)
    return pl.DataFrame(columns)


def _matrix(table: Table, features: Features, labels: pl.Series) -> np.ndarray:
    frame = _typed(table, features)
    if not all(dtype.is_numeric() for dtype in frame.dtypes):
        raise ValueError(
            "a .npy file holds only numbers, unlike this table; write .csv or .parquet"
        )
    return frame.with_columns(labels.alias(_LABEL)).to_numpy()
