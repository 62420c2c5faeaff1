"""Connects to a Dask scheduler, or starts local workers."""

import logging
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

import dask
import distributed

from qframe.cli import signals
from qframe.cli.terminal import note

_CONNECT_SECONDS = 10


@contextmanager
def connect(address: str | None) -> Iterator[None]:
    """Make the scheduler at `address`, or new local workers, the current Dask client."""
    stack = ExitStack()
    try:
        with signals.deferred():
            target = address or _start_workers(stack)
        client = stack.enter_context(distributed.Client(target, timeout=_CONNECT_SECONDS))
        if not client.nthreads():
            note("waiting for the scheduler to have a worker")
        yield
    except distributed.KilledWorker:
        raise MemoryError(
            "workers kept dying on one task; cut the table into smaller parts"
        ) from None
    finally:
        with signals.deferred():
            stack.close()


def _start_workers(stack: ExitStack) -> Any:
    """A local cluster that is closed with `stack`, and whose spilled data is then removed."""
    parent = dask.config.get("temporary-directory", None)
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="qframe-", dir=parent))
    stack.enter_context(dask.config.set({"temporary-directory": scratch}))
    with ExitStack() as starting:
        if sys.platform != "win32":
            # A signal may go to the whole process group, so let the workers inherit both blocked:
            # Dask can wait forever for one that dies as it starts. It ends workers with SIGKILL.
            resource_tracker.ensure_running()  # its first start would unblock the signals
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
            starting.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        cluster = distributed.LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(cluster)
