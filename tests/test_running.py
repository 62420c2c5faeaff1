"""Every installed plugin among processes, threads and signals, and plugins that go wrong."""

import functools
import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import qframe

PLUGINS = qframe.plugins()
every_plugin = pytest.mark.parametrize("info", PLUGINS, ids=lambda info: info.name)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and interval timers")
HANG_SECONDS = 120


@functools.cache
def blobs(n_rows, n_columns, spread):
    rng = np.random.default_rng(0)
    places = rng.uniform(-20, 20, (5, n_columns)).astype(np.float32)
    scatter = rng.standard_normal((n_rows, n_columns), np.float32)
    return places[rng.integers(5, size=n_rows)] + spread * scatter


def alone(info):
    """The arguments of a run in which this plugin does the work."""
    if info.kind == "initializer":
        return {"init": info.name, "refine": None}
    return {"init": "random", "refine": info.name}


def fit(info, seed=0, n_threads=2, progress=False):
    settings = {"random_state": seed, "n_threads": n_threads, "progress": progress}
    result = qframe.run(blobs(12_000, 4, 1), 5, **alone(info), **settings)
    return result.centers.tobytes(), result.labels.tobytes(), result.inertia


expected = functools.cache(fit)


@posix_only
@every_plugin
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_child_forked_after_a_fit_can_fit(info):
    in_parent = fit(info)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit, (info,)).get(HANG_SECONDS) == in_parent


def test_joblib_workers_get_the_same_results():
    workers = joblib.Parallel(2, timeout=HANG_SECONDS)
    found = workers(joblib.delayed(fit)(info, n_threads=None) for info in PLUGINS)
    assert found == [expected(info) for info in PLUGINS]


def threads_granted():
    def report(problem):
        return qframe.Solution(problem.X[:1], details={"n_threads": problem.n_threads})

    return qframe.run(np.eye(3), 1, init=report).details["report"]["n_threads"]


def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("QFRAME_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    granted = joblib.Parallel(2)(joblib.delayed(threads_granted)() for _ in range(2))
    assert sum(granted) <= max(2, joblib.cpu_count())


@every_plugin
def test_python_threads_can_fit_at_once(info):
    seeds = [0, 1, 0, 1]
    with ThreadPoolExecutor(len(seeds)) as pool:
        found = list(pool.map(functools.partial(fit, info), seeds, timeout=HANG_SECONDS))
    assert found == [expected(info, seed) for seed in seeds]


@every_plugin
def test_other_threads_run_during_a_stage(info):
    running, seen, stop = [], threading.Event(), threading.Event()

    def track(stage, fraction):
        running[:] = [stage] if fraction < 1 else []

    def watch():
        while not stop.wait(1e-4):
            if running == [info.name]:
                seen.set()

    interval = sys.getswitchinterval()
    # The interpreter no longer takes the GIL from a thread; a stage has to give it up.
    sys.setswitchinterval(HANG_SECONDS)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for _ in range(2000):
            fit(info, progress=track)
            if seen.is_set():
                break
    finally:
        stop.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert seen.is_set()


@pytest.fixture
def interrupt_after():
    """Raises what Ctrl-C does after some CPU time, which a busy machine does not stretch."""
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    yield functools.partial(signal.setitimer, signal.ITIMER_PROF)
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, previous)


@posix_only
@pytest.mark.parametrize(
    ("info", "k"),
    [pytest.param(info, 200, id=info.name) for info in PLUGINS]
    + [pytest.param(info, None, id=f"{info.name}-no-k") for info in PLUGINS if info.finds_k],
)
def test_ctrl_c_stops_a_stage_and_the_next_call_works(info, k, interrupt_after):
    X, before, delay = blobs(200_000, 32, 20), expected(info), 0.25
    started = []

    def arm(stage, fraction):
        if stage == info.name and not started:
            started.append(time.process_time())
            interrupt_after(delay)

    def fit_until_interrupted():
        while not started or time.process_time() < started[0] + HANG_SECONDS:
            qframe.run(X, k, **alone(info), effort="best", n_threads=2, progress=arm)

    with pytest.raises(KeyboardInterrupt):
        fit_until_interrupted()
    # Two threads use up to a second of CPU time in the half second that is promised.
    assert time.process_time() - started[0] - delay < 1
    assert fit(info) == before


def raises(problem, centers=None):
    raise KeyError("lost")


def gives_nan(problem, centers=None):
    return np.full((problem.k, 2), np.nan)


def gives_none(problem, centers=None):
    return None


def gives_no_centres(problem, centers=None):
    return np.empty((0, 2))


def gives_too_few(problem, centers=None):
    return problem.X[:2]


def gives_one_column(problem, centers=None):
    return problem.X[:3, :1]


def gives_text(problem, centers=None):
    return "centres"


def writes_to_x(problem, centers=None):
    problem.X[0] = 0


@pytest.mark.parametrize(("argument", "kind"), [("init", "initializer"), ("refine", "refiner")])
@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (raises, "KeyError: 'lost'"),
        (gives_nan, "NaN"),
        (gives_none, "None"),
        (gives_no_centres, "no centres"),
        (gives_too_few, "2 centres instead of 3"),
        (gives_one_column, r"shape \(k, 2\)"),
        (gives_text, "text"),
        (writes_to_x, "read-only"),
    ],
)
def test_a_faulty_plugin_is_named(argument, kind, plugin, cause):
    with pytest.raises(qframe.PluginError, match=f"{kind} '{plugin.__name__}'.*{cause}"):
        qframe.run(blobs(50, 2, 1), 3, **{argument: plugin})


def test_the_first_native_call_runs_no_python_that_ctrl_c_could_stop():
    script = """
import sys, numpy as np
from qframe import _native
X, calls = np.eye(3), []
sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code))
_native.Dataset(X, None, False, 1)
sys.setprofile(None)
assert not calls, calls
"""
    subprocess.run([sys.executable, "-c", script], check=True)
