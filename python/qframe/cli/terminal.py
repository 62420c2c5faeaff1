"""Text for people: results on standard output, notes on standard error."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from qframe._util.table import printable

_MAX_LISTED = 20
_MAX_EXCERPT_LENGTH = 60


def note(*messages: str) -> None:
    for message in messages:
        with suppress(OSError):  # a note that nobody reads must not stop the work
            print(f"qframe: {printable(message)}", file=sys.stderr)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(value: object) -> None:
    show(json.dumps(value, allow_nan=False))


def flush() -> None:
    """Discard what a broken stream still holds, or Python would report it again on exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def listing(items: Sequence[str]) -> str:
    rest = len(items) - _MAX_LISTED
    return ", ".join(items[:_MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def excerpt(cell: object) -> str:
    """A cell in quotes, cut short if it is long."""
    return f"'{printable(str(cell)[: _MAX_EXCERPT_LENGTH + 1], _MAX_EXCERPT_LENGTH)}'"
