"""Runs a check on many seeds, under caps on memory and time. `QFRAME_FUZZ_CASES` says how many."""

import faulthandler
import os
import sys
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

CASES = int(os.environ.get("QFRAME_FUZZ_CASES", "1000"))
BATCH = 250
HANG_SECONDS = 60
# Above the 4 GiB that an option may ask for.
SPARE_BYTES = 6 << 30

every_batch = pytest.mark.parametrize(
    "seeds",
    [range(first, min(first + BATCH, CASES)) for first in range(0, CASES, BATCH)],
    ids=lambda seeds: f"seeds-{seeds[0]}-to-{seeds[-1]}",
)


@contextmanager
def capped_memory():
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    cap = process.memory_info().vms + SPARE_BYTES
    process.rlimit(psutil.RLIMIT_AS, (min([cap, *(n for n in before if n >= 0)]), before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


def check_each(seeds, check):
    """Call `check` with each seed's generator. A case that hangs ends the process."""
    failures = []
    with capped_memory():
        for seed in seeds:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.__stderr__)
            try:
                check(np.random.default_rng(seed))
            except BaseException as error:
                error.add_note(f"seed {seed}")
                # Ctrl-C, or a panic in Rust.
                if not isinstance(error, Exception):
                    raise
                failures.append(error)
            finally:
                faulthandler.cancel_dump_traceback_later()
    if failures:
        raise ExceptionGroup("some seeds failed", failures)
