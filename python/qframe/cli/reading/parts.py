"""Finds the files of a table that is stored in parts."""

import glob
import os
import re
from fnmatch import fnmatch
from itertools import dropwhile
from pathlib import Path

from qframe._util.table import counted
from qframe.cli.reading.formats import PARQUET
from qframe.cli.terminal import note

# Spark, Hive and Delta Lake keep logs and unfinished parts under such names.
_HIDDEN = ("_", ".")


def expand(given: list[Path]) -> list[Path]:
    """The files that paths, patterns and folders of Parquet parts stand for."""
    paths = []
    for path in given:
        if path.is_dir():
            found = [part for part in path.rglob("*") if part.suffix.lower() in PARQUET]
            wildcards = []
        elif not path.exists() and glob.has_magic(str(path)):
            found = [Path(name) for name in glob.glob(str(path), recursive=True)]
            wildcards = list(dropwhile(lambda name: not glob.has_magic(name), path.parts))
        else:
            paths.append(path)
            continue
        files = [part for part in found if not part.is_dir()]
        depth = len(path.parts) - len(wildcards)
        visible = [part for part in files if not _is_hidden(part.parts[depth:], wildcards)]
        if hidden := len(files) - len(visible):
            note(f"skipped {counted(hidden, 'file')} under names that start with _ or . in {path}")
        if not visible:
            raise ValueError(f"no {'file matches' if wildcards else 'Parquet file is in'} {path}")
        # Links can lead to one file by many paths; the shortest is kept.
        visible.sort(key=lambda part: -len(part.parts))
        paths += sorted({os.path.realpath(p): p for p in visible}.values(), key=_natural_order)
    return list(dict.fromkeys(paths))


def _is_hidden(names: tuple[str, ...], patterns: list[str]) -> bool:
    """As for dot files in a shell, a pattern matches a hidden name only if it has the prefix."""
    explicit = [pattern for pattern in patterns if pattern.startswith(_HIDDEN)]
    return any(n.startswith(_HIDDEN) and not any(fnmatch(n, p) for p in explicit) for n in names)


def _natural_order(path: Path) -> list[str | int]:
    """Puts part.2 before part.10."""
    pieces = re.split(r"(\d+)", str(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
