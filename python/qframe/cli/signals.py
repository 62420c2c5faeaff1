"""Ctrl-C and SIGTERM. Both raise `KeyboardInterrupt`, so that unfinished output is removed."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    """SIGTERM was received."""


def raised() -> AbstractContextManager[None]:
    def stop(number: int, frame: object) -> NoReturn:
        logging.disable()  # Dask and asyncio would log a traceback for each abandoned task
        raise Terminated if number == signal.SIGTERM else KeyboardInterrupt

    return _handled_by(stop)


@contextmanager
def deferred() -> Iterator[None]:
    """Hold signals until the end of a block that must not stop halfway."""
    received: list[int] = []
    try:
        with _handled_by(lambda number, frame: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    # A shell starts background jobs with SIGINT ignored, and it must stay so.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, restored in previous.items():
            signal.signal(number, restored)
