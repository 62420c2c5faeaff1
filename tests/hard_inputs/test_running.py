"""Threads, processes, signals, faulty plugins and model files, through every interface."""

import multiprocessing
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qframe
from qframe.testing._samples import groups, noise
from tests.interfaces import through

X = groups(40_000, 6, spread=0.2).X
HANG_SECONDS = 120
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and interval timers")


def bits(fit, n_threads=2, n_rows=None):
    found = fit(X[:n_rows], 6, n_threads=n_threads)
    return found.centers.tobytes(), found.labels.tobytes(), found.inertia


@through()
def test_the_number_of_threads_changes_no_bit(fit):
    assert bits(fit, 1) == bits(fit, 2) == bits(fit, 7)


@through()
def test_python_threads_can_fit_at_once(fit):
    sizes = [5000, 6000] * 2
    with ThreadPoolExecutor(len(sizes)) as pool:
        found = list(pool.map(lambda n: bits(fit, n_rows=n), sizes, timeout=HANG_SECONDS))
    assert found == [bits(fit, n_rows=n) for n in sizes[:2]] * 2


@posix_only
@through()
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_child_forked_after_a_fit_can_fit(fit):
    # Dask's own pool of threads does not survive a fork.
    with dask.config.set(scheduler="sync"):
        expected = bits(fit)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(bits(fit) != expected), daemon=True
        )
        child.start()
    child.join(HANG_SECONDS)
    assert child.exitcode == 0


@posix_only
@through()
def test_ctrl_c_stops_a_fit_and_the_next_one_works(fit):
    def fit_until_interrupted():
        signal.setitimer(signal.ITIMER_PROF, delay)
        while time.process_time() < started + HANG_SECONDS:
            fit(rows, 200, n_threads=1)

    before, rows, delay = bits(fit, n_rows=2000), noise(60_000, 16), 0.15
    # A timer of CPU time, which a busy machine does not stretch.
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    started = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            fit_until_interrupted()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert time.process_time() - started - delay < 1
    assert bits(fit, n_rows=2000) == before


@through()
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {}["lost"], "KeyError: 'lost'"),
        (lambda: np.full((3, 2), np.nan), "NaN"),
        (lambda: np.empty((0, 2)), "no centres"),
        (lambda: np.ones((3, 1)), "shape"),
    ],
)
def test_a_faulty_plugin_is_named(fit, make, cause):
    def faulty(problem):
        return make()

    with pytest.raises(qframe.PluginError, match=f"initializer 'faulty'.*{cause}"):
        fit(X[:600], 3, init=faulty)


@through()
def test_a_model_file_comes_back_whole_or_not_at_all(fit, tmp_path):
    found, path = fit(X[:600], 6), tmp_path / "model.qframe"
    found.result.save(path)
    loaded = qframe.load(path)
    assert_array_equal(loaded.labels, found.labels)
    assert_array_equal(loaded.predict(X[:600]), found.labels)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        qframe.load(path)
