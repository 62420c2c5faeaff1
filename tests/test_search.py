"""The search for the optimum: `auto` with k given, and `breathing`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qframe
from benchmarks.datasets import BEST_KNOWN, load


@pytest.mark.parametrize(("name", "k"), list(BEST_KNOWN)[:11])
def test_every_seed_lands_on_the_best_known_optimum(name, k):
    X, _ = load(name)
    seeds = range(100 if len(X) < 10_000 else 10)
    worst = max(qframe.run(X, k, random_state=seed).inertia for seed in seeds)
    assert worst <= 1.001 * BEST_KNOWN[name, k]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    n=st.sampled_from([12, 300, 9000]),
    k=st.integers(1, 12),
    effort=st.sampled_from(["fast", "balanced"]),
    metric=st.sampled_from(["euclidean", "cosine"]),
)
def test_breathing_never_raises_the_error_of_a_start(seed, n, k, effort, metric):
    X = np.random.default_rng(seed).standard_t(3, (n, 3))
    for start in (X[:k], qframe.run(X, k, metric=metric).centers):
        before = qframe.run(X, init=start, refine=None, metric=metric)
        after = qframe.run(X, init=start, refine="breathing", metric=metric, effort=effort)
        assert after.inertia <= before.inertia * (1 + 1e-12)


def test_breathing_escapes_a_start_that_traps_lloyd():
    grid = 10.0 * np.indices((5, 5)).reshape(2, -1).T
    X = np.repeat(grid, 40, axis=0) + np.random.default_rng(0).normal(size=(1000, 2))
    optimum = qframe.run(X, init=grid).inertia
    assert qframe.run(X, init=X[:25]).inertia > 2 * optimum
    assert qframe.run(X, init=X[:25], refine="breathing").inertia == pytest.approx(optimum)
    chained = qframe.run(X, init=X[:25], refine=["breathing", "kmedoids"])
    assert sorted(chained.medoid_indices // 40) == list(range(25))


def test_more_effort_gives_less_error():
    X = np.random.default_rng(0).random((4000, 6))
    fast, balanced, best = (
        qframe.run(X, 60, effort=e).inertia for e in ("fast", "balanced", "best")
    )
    assert best < balanced < fast
