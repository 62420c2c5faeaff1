"""Two threads against one."""

import numpy as np
import pytest

import qframe


@pytest.mark.parametrize(("d", "k"), [(2, 100), (32, 50), (256, 100)])
def test_two_threads(race, tiny, d, k):
    X = np.random.default_rng(0).random((500 if tiny else 40_000_000 // (d + 38), d), np.float32)

    def on(threads):
        options = {"tol": 0, "max_iter": 30}
        return lambda: qframe.run(X, init=X[:k], n_threads=threads, refine_options=options).inertia

    errors = race(on(2), {"one thread": on(1)})
    assert errors["qframe"] == errors["one thread"]
