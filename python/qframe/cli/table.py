"""A file's cells, as they came, and what is known of its form."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class TextStyle:
    """How a text file was saved, so that its labelled copy can be saved in the same way."""

    separator: str = ","
    line_end: str = "\n"
    encoding: str = "utf-8"
    byte_order_mark: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of one file.

    Attributes
    ----------
    source : the cells. Those of a text file are all strings.
    header : the column names as they came, which may be blank or repeated; None without any.
    place : says where the row of a given index is in the file, for messages.
    style : None unless the file is text.
    remarks : what the user should know of how the file was read.
    metadata : a Parquet file's own.
    """

    path: Path
    source: pl.DataFrame | NDArray[Any]
    header: Sequence[str] | None
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    style: TextStyle | None = None
    remarks: Sequence[str] = ()
    metadata: dict[str, str] = field(default_factory=dict)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The cells under names of our own, since Polars takes some names for patterns."""
        frame = self.source
        if not isinstance(frame, pl.DataFrame):
            frame = pl.from_numpy(frame.astype(frame.dtype.newbyteorder("=")), orient="row")
        frame = frame.clone()
        frame.columns = numbered_names(frame.width)
        return frame

    @cached_property
    def names(self) -> list[str]:
        """A distinct, non-blank name for each column."""
        numbered = numbered_names(self.source.shape[1])
        names: dict[str, None] = {}
        for given, fallback in zip(self.header or numbered, numbered, strict=True):
            names[unused_name(given.strip() or fallback, names)] = None
        return list(names)


def numbered_names(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def unused_name(wanted: str, taken: Collection[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name
