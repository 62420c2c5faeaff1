"""Replaces a file in one step, so that no reader and no crash ever finds half of it."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to; once the block ends without error, that file becomes `path`.

    Open the yielded path, and read nothing into its name. A symbolic link is followed, and an
    earlier file's permissions are kept. A device or a pipe has no content to protect and must not
    be replaced, so it is yielded as it is. A file named by its descriptor, as in `/dev/stdout`,
    is written through that descriptor, so that `>> log` appends.
    """
    given = Path(path)
    with suppress(FileNotFoundError):
        given.stat()  # raises for a loop of links
    exists = given.exists()
    if exists and not given.is_file():
        if given.is_dir():
            raise IsADirectoryError(f"cannot write {given}: it is a directory")
        yield given
        return
    if exists and (inherited := _descriptor_of(given)) is not None:
        with tempfile.NamedTemporaryFile(prefix="qframe-") as spool:
            yield Path(spool.name)
            with open(inherited, "wb", closefd=False) as stream:
                shutil.copyfileobj(spool, stream)
        return
    target = given.resolve()
    if exists and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {given}: it is read-only")
    # Beside the target, because only a rename within one file system is atomic.
    hidden = target.with_name(f".qframe-{os.urandom(8).hex()}")
    try:
        descriptor, draft = _create(hidden)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(given)) from None
    try:
        with open(descriptor, "wb", buffering=0):
            if exists:
                shutil.copymode(target, draft)
            yield draft
            os.fsync(descriptor)
            if draft != hidden:
                # With any directory descriptor, Python calls linkat, which follows the link.
                os.link(draft, hidden, src_dir_fd=descriptor)
        hidden.replace(target)
    except BaseException:
        hidden.unlink(missing_ok=True)
        raise


def _descriptor_of(path: Path) -> int | None:
    """The number of this process's open file that `path` names, through any links."""
    while True:
        folder = path.parent.resolve()
        if re.fullmatch(rf"/dev/fd|/proc/{os.getpid()}(/task/\d+)?/fd", str(folder)):
            return int(path.name)
        if not path.is_symlink():
            return None
        path = folder / path.readlink()


def _create(path: Path) -> tuple[int, Path]:
    """A new open file, and a way to it.

    On most Linux file systems it is not yet at `path`: it has no name, so a kill leaves nothing.
    """
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
            return descriptor, _OPEN_FILES / str(descriptor)
    return os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666), path
