"""Input past a limit in docs/running.md is refused at once, and a lack of memory is an error."""

import contextlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy import sparse

import qframe
from tests.fuzzing import capped_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
X = np.random.default_rng(0).normal(size=(50, 2))


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (X * 2e140, {}, "1e140"),
        (X * 1e-142, {}, "range"),
        (X, {"sample_weight": 2e15}, r"1e-15 to 1e\+15"),
        (X, {"sample_weight": 5e-16}, r"1e-15 to 1e\+15"),
        (X, {"n_clusters": 51}, "only 50 rows"),
        (X, {"n_clusters": 2**31}, "at most 2147483647"),
        (sparse.csr_array((2, 2**31)), {}, r"2\*\*31 - 1"),
        (sparse.eye(50, 2**31 - 1, format="csr"), {"n_clusters": 40}, "GiB"),
        (sparse.eye(50, 2**31 - 1, format="csr"), {}, "GiB"),
        (X, {"n_threads": 1025}, "at most 1024"),
        (X, {"refine_options": {"max_iter": 2**31}}, "at most 2147483647"),
        (X, {"init": "qho", "init_options": {"scale": 1e-7}}, "GiB"),
        (X, {"init": "pso-ga", "n_clusters": 2, "init_options": {"particles": 2**30}}, "GiB"),
    ],
)
def test_input_past_a_limit_is_refused(rows, arguments, message):
    with capped_memory(), pytest.raises(ValueError, match=message):
        qframe.run(rows, **arguments)


def test_centres_far_past_the_memory_are_refused_without_a_cap():
    if Path("/proc/sys/vm/overcommit_memory").read_text().strip() == "1":
        pytest.skip("this system grants any request")
    with pytest.raises(ValueError, match=r"2147483647 columns need about \d+\.\d GiB"):
        qframe.run(sparse.eye(2000, 2**31 - 1, format="csr"), 1000)


def large_rows(kind):
    rng = np.random.default_rng(0)
    if kind == "sparse":
        places = (np.arange(2000) % 200, rng.integers(2**19, size=2000))
        return sparse.csr_array((rng.random(2000), places), shape=(200, 2**19))
    shape = {"wide": (12, 2**17), "tall": (2**21, 2)}[kind]
    return rng.normal(size=shape) + 10 * (np.arange(shape[0]) % 3)[:, None]


def run_under_rising_caps(kind, n_threads, step=12 << 20):
    """Gives each call `step` more bytes until it succeeds, as it must, with the usual result."""
    rows, process = large_rows(kind), psutil.Process()
    weights = np.linspace(1, 2, rows.shape[0])
    unlimited = process.rlimit(psutil.RLIMIT_AS)

    def fit(k=None, **settings):
        return qframe.run(rows, k, n_threads=n_threads, **settings)

    fitted = fit(3, init="random")
    calls = [
        lambda: fit().labels,
        lambda: fit(3).labels,
        lambda: fit(3, init="k-means++").labels,
        lambda: fit(3, init="random", sample_weight=weights).labels,
        lambda: fit(3, metric="cosine").labels,
        lambda: fit(init=fitted.centers).labels,
        lambda: fitted.predict(rows),
        lambda: fitted.transform(rows),
        lambda: str(fitted.summary()),
    ]
    for call in calls:
        expected = call()
        for spare in range(step, 100 * step, step):
            process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + spare, unlimited[1]))
            found = None
            with contextlib.suppress(MemoryError, ValueError):
                found = call()
            process.rlimit(psutil.RLIMIT_AS, unlimited)
            if found is not None:
                break
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("kind", ["sparse", "wide", "tall"])
@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_lack_of_memory_is_an_error_and_the_next_call_works(kind, n_threads):
    # In a process of its own, since the fault would end it.
    code = f"import {__name__} as tests; tests.run_under_rising_caps({kind!r}, {n_threads})"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)
