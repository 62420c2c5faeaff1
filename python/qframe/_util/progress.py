"""Shows a run's progress as a bar, or passes it to the caller's function."""

import functools
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from qframe._util import checks
from qframe._util.errors import PassThroughError

_QUIET_SECONDS = 1.0
# From a stream that is missing, closed, or less than a file. A bar is not worth a run.
_STREAM_ERRORS = (AttributeError, OSError, ValueError)


class Progress:
    """`setting` is the `progress` argument of `qframe.run`."""

    def __init__(self, setting: Any) -> None:
        if not (setting is None or isinstance(setting, bool) or callable(setting)):
            raise checks.wrong_type("progress", "None, True, False or a callable", setting)
        self._setting = setting
        self._started = time.monotonic()
        self._bar: Any = None

    def of(self, stage: str) -> Callable[[float], None]:
        """The function that `stage` calls with its fraction done."""
        return functools.partial(self._report, stage)

    def _report(self, stage: str, fraction: float) -> None:
        if self._setting is None:
            if time.monotonic() - self._started < _QUIET_SECONDS:
                return
            self._setting = _is_watched()
        if self._setting is True:
            try:
                self._draw(stage, fraction)
            except _STREAM_ERRORS:
                self._setting = False
        elif self._setting is not False:
            try:
                self._setting(stage, fraction)
            except Exception as error:
                raise PassThroughError from error

    def _draw(self, stage: str, fraction: float) -> None:
        if self._bar is None:
            from tqdm import tqdm

            class Bar(tqdm):  # type: ignore[type-arg]
                # Otherwise tqdm starts a thread that outlives the run, and makes `fork` unsafe.
                monitor_interval = 0

            # The default lock is one of `multiprocessing`, and would fix its start method.
            Bar.set_lock(threading.RLock())
            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = Bar(total=1.0, desc=stage, bar_format=layout, leave=False, miniters=0)
        self._bar.set_description_str(stage, refresh=False)
        self._bar.update(min(max(0.0, fraction), 1.0) - self._bar.n)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._bar is not None:
            with suppress(*_STREAM_ERRORS):
                self._bar.close()
        if isinstance(error, PassThroughError) and error.__cause__ is not None:
            raise error.__cause__ from None


def _is_watched() -> bool:
    with suppress(*_STREAM_ERRORS):
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    return False
