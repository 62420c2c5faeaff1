"""Each limit on size in docs/running.md is refused before memory or time is spent on it."""

import sys

import numpy as np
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
