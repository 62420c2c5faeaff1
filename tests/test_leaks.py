"""A long-lived process can fit for ever."""

import contextlib
import gc
import itertools
import multiprocessing
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import pytest

import qframe
from tests.generated_inputs import INITIALIZERS

FITS = 10_000
ROUND = 500


def stop(stage, fraction):
    raise LookupError


def fit_a_round(small, large):
    methods = itertools.cycle(itertools.product(INITIALIZERS, ["kmeans", "kmedoids", "breathing"]))
    for nth, (init, refine) in zip(range(ROUND), methods, strict=False):
        k = None if nth % 10 == 0 else 2
        qframe.run(small.copy(), k, init=init, refine=refine, effort="fast").predict(small)
    # These go parallel: on this thread, and on one that then ends.
    settings = {"init": large[:8], "n_threads": 3, "refine_options": {"max_iter": 2}}
    qframe.run(large.copy(), **settings).summary()
    caller = threading.Thread(target=qframe.run, args=(large,), kwargs=settings)
    caller.start()
    caller.join()
    with contextlib.suppress(LookupError):
        qframe.run(large.copy(), 2, progress=stop)


def usage_by_round():
    rng, process, usage = np.random.default_rng(0), psutil.Process(), []
    small, large = rng.normal(size=(16, 2)), rng.normal(size=(20_000, 8))
    for _ in range(FITS // ROUND):
        fit_a_round(small, large)
        gc.collect()
        counts = process.memory_info().rss, sys.getallocatedblocks(), process.num_threads()
        usage.append((*counts, process.num_fds()))
    return np.array(usage)


@pytest.mark.skipif(sys.platform == "win32", reason="counts file descriptors")
def test_ten_thousand_fits_leak_neither_memory_nor_threads():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        usage = fresh.submit(usage_by_round).result()
    # The least of a few rounds, because an ended thread's workers take a moment to follow it.
    resident, objects, threads, files = usage[-4:].min(axis=0) - usage[2:6].max(axis=0)
    assert resident < 1 << 20
    assert objects < 500
    assert threads <= 0
    assert files <= 0
