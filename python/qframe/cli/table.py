"""A file's cells, as they came, and what is known of its form."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray

from qframe.cli.terminal import listing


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

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @property
    def is_empty(self) -> bool:
        return 0 in self.source.shape

    def column(self, name: str) -> pl.Series:
        return self.cells.to_series(self._positions[name])

    def find(self, name: str) -> str:
        """The column that `name` stands for: the same, or else the only one in another case."""
        if name in self._positions:
            return name
        alike = [other for other in self.names if other.casefold() == name.strip().casefold()]
        if len(alike) == 1:
            return alike[0]
        from difflib import get_close_matches

        near = get_close_matches(name, self.names, n=1)
        hint = f"did you mean {near[0]!r}?" if near else f"it has {listing(self.names)}"
        raise ValueError(f"{self.path} has no column {name!r}; {hint}")

    def look_up(self, rows: list[int], but: Collection[str]) -> list[dict[str, str]]:
        """The cells of some rows as text, by name, without the columns in `but`."""
        others = sorted(
            set(self.names).difference(map(self.find, but)), key=self._positions.__getitem__
        )
        cells = {name: self.column(name).gather(rows).to_list() for name in others}
        return [
            {name: "" if own[index] is None else str(own[index]) for name, own in cells.items()}
            for index in range(len(rows))
        ]


def numbered_names(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def unused_name(wanted: str, taken: Collection[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name
