"""Puts the library's errors and warnings in the command's terms."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from qframe.cli.columns.selection import Selection
from qframe.cli.reading.table import Table
from qframe.cli.terminal import note

_OPTIONS = {
    "n_clusters": "-k",
    "max_clusters": "--max-clusters",
    "sample_weight": "--weights",
    "standardize=True": "--standardize",
    "init_options": "--init-option",
    "refine_options": "--refine-option",
    "refine is None": "--refine is none",
    "qframe.plugins()": "'qframe plugins'",
}
_TERM = re.compile(
    rf"(?<!\w)(?:{'|'.join(map(re.escape, _OPTIONS))}|X|row (?P<row>\d+)"
    r"""|(?P<option>init|refine|metric|effort)=["'](?P<value>[\w+-]+)["'])(?!\w)"""
)


def about(table: Table, selection: Selection) -> AbstractContextManager[None]:
    """For a call on the used rows of one file."""

    def place(row: int) -> str:
        return table.locate(selection.original_row(row)) if row < selection.n_rows else f"row {row}"

    return library_messages(str(table.path), place)


@contextmanager
def library_messages(source: str, place: Callable[[int], str] = "row {}".format) -> Iterator[None]:
    """`source` is what to call the library's X, and `place` says where a row of it is."""

    def term(found: re.Match[str]) -> str:
        if found["row"]:
            return place(int(found["row"]))
        if found["option"]:
            return f"--{found['option']} {found['value']}"
        return _OPTIONS.get(found[0], source)

    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: note(f"warning: {_TERM.sub(term, str(text))}")
        try:
            yield
        except (ValueError, TypeError, MemoryError) as error:
            raise ValueError(_TERM.sub(term, str(error)) or type(error).__name__) from None
