"""Finds the files of a table that is stored in parts."""

import glob
import re
from pathlib import Path

from qframe.cli.reading import PARQUET


def expand(given: list[Path]) -> list[Path]:
    """The files that paths, patterns and folders of Parquet parts stand for."""
    paths = []
    for path in given:
        if path.is_dir():
            found = [part for part in path.rglob("*") if part.suffix.lower() in PARQUET]
        elif not path.exists() and glob.has_magic(str(path)):
            found = [Path(name) for name in glob.glob(str(path), recursive=True)]
        else:
            paths.append(path)
            continue
        files = [part for part in found if part.is_file()]
        if not files:
            kind = "Parquet file is in" if path.is_dir() else "file matches"
            raise ValueError(f"no {kind} {path}")
        paths += sorted(files, key=_natural_order)
    return list(dict.fromkeys(paths))


def _natural_order(path: Path) -> list[str | int]:
    """Puts part.2 before part.10."""
    pieces = re.split(r"(\d+)", str(path))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
