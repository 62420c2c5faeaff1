"""Replaces a file in one step, so that no reader and no crash ever finds half of it."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to; once the block ends without error, that file becomes `path`.

    Open the yielded path, and read nothing into its name. A symbolic link is followed, and an
    earlier file's permissions are kept. A device or a pipe has no content to protect and must not
    be replaced, so it is yielded as it is.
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
    with ExitStack() as stack:

        def named_draft() -> Path:
            try:
                # Beside the target, because only a rename within one file system is atomic.
                folder = tempfile.TemporaryDirectory(prefix=".qframe-", dir=target.parent)
            except OSError as error:
                raise OSError(error.errno, error.strerror, os.fspath(given)) from None
            return Path(stack.enter_context(folder), target.name)

        nameless = _open_nameless(target.parent)
        if nameless is None:
            draft = named_draft()
        else:
            stack.callback(os.close, nameless)
            draft = _OPEN_FILES / str(nameless)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        if nameless is not None:
            source, draft = draft, named_draft()
            # With any directory descriptor, Python calls linkat, which follows the link.
            os.link(source, draft, src_dir_fd=nameless)
        draft.replace(target)


def _open_nameless(folder: Path) -> int | None:
    """A new file that vanishes if the process is killed. Most Linux file systems can make one."""
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None
