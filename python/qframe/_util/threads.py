"""How many threads a call may use."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from qframe import _native
from qframe._util import checks

_MAX_THREADS = 1024


def thread_count(n_threads: Any) -> int:
    """As asked, else `QFRAME_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores available."""
    if n_threads is not None:
        return checks.integer("n_threads", n_threads, most=_MAX_THREADS)
    own = _native.getenv("QFRAME_NUM_THREADS")
    count = own and _parse(own)
    # A forked worker may have been given a setting of its own.
    count = count or (_OPEN_MP if os.getpid() == _PROCESS else _parse(os.getenv("OMP_NUM_THREADS")))
    return min(count or _native.available_cores(), _MAX_THREADS)


def _parse(setting: str | None) -> int:
    # OpenMP allows a list, with one entry for each level of nesting.
    value = (setting or "").partition(",")[0].strip()
    return int(value) if value.isdecimal() else 0


def _own_environment() -> Mapping[str, str]:
    """A local Dask cluster leaves its workers' settings in the process that started it."""
    if "distributed.nanny" in sys.modules and not sys.modules["multiprocessing"].parent_process():
        for_workers = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ")
        if all(name in os.environ for name, value in for_workers.items() if value is not None):
            at_start: Mapping[str, str] = sys.modules["psutil"].Process().environ()
            return at_start
    return os.environ


# Read once, since such a cluster may also start later.
_PROCESS, _OPEN_MP = os.getpid(), _parse(_own_environment().get("OMP_NUM_THREADS"))
