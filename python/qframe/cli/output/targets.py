"""Guards the paths that the command writes to."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from qframe.cli import signals


def check(targets: Mapping[str, Path | None], inputs: list[Path]) -> None:
    """Refuse, before any work, a path that cannot be written or that names a file in use."""
    taken = dict.fromkeys(inputs, "the input")
    for option, path in targets.items():
        if path is None:
            continue
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()  # raises for a loop of links
        for other, owner in taken.items():
            both_exist = path.exists() and other.exists()
            same_path = os.path.realpath(path) == os.path.realpath(other)
            if same_path or (both_exist and path.samefile(other)):
                raise ValueError(f"{option} {path} would overwrite {owner}; choose another name")
        if not path.parent.is_dir():
            raise ValueError(f"{option} {path}: there is no folder {path.parent}")
        taken[path] = f"the file of {option}"


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder, whose content goes to `folder` once the block ends without error."""
    target = folder.resolve()
    # An existing folder is filled, not replaced: it keeps its mode, and may be a mount point.
    exists = target.is_dir()
    draft = (target if exists else target.parent) / f".qframe-{os.urandom(8).hex()}"
    try:
        draft.mkdir()
        yield draft
        with signals.deferred():
            if not exists:
                draft.rename(target)
                return
            names = os.listdir(draft)
            if taken := set(names).intersection(os.listdir(target)):
                raise FileExistsError(f"{folder / min(taken)} appeared during the run; run again")
            for name in names:
                (draft / name).rename(target / name)
    finally:
        with signals.deferred(), suppress(FileNotFoundError):
            # Renamed first, so that workers that still run cannot add to it.
            shutil.rmtree(draft.rename(f"{draft}-old"))
