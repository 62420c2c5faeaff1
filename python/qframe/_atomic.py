"""Replaces a file in one step, so that no reader and no crash ever finds half of it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to; once the block ends without error, that file becomes `path`.

    The yielded path has the same file name, for writers that go by the extension. A symbolic link
    is followed, and an earlier file's permissions are kept. A device or a pipe has no content to
    protect and must not be replaced, so it is yielded as it is.
    """
    given = Path(path)
    if given.is_dir():
        raise IsADirectoryError(f"cannot write {given}: it is a directory")
    if given.exists() and not given.is_file():
        yield given
        return
    target = given.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {given}: it is read-only")
    try:
        # Beside the target, because only a rename within one file system is atomic.
        folder = tempfile.TemporaryDirectory(prefix=".qframe-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(given)) from None
    with folder:
        draft = Path(folder.name, given.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
