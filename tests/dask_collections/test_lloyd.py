"""Lloyd's algorithm over blocks, against the run in memory."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qframe
from tests.dask_collections.samples import assert_promises, blobs, uneven
from tests.interfaces import small_samples


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    cuts=st.lists(st.integers(0, 300), max_size=9),
    metric=st.sampled_from(["euclidean", "cosine"]),
    options=st.sampled_from([{}, {"tol": 0}, {"tol": 0.01}, {"max_iter": 2}]),
    weighted=st.booleans(),
    standardize=st.booleans(),
    n_empty=st.integers(0, 2),
)
def test_it_takes_the_steps_of_the_run_in_memory(
    seed, cuts, metric, options, weighted, standardize, n_empty
):
    rng, X = np.random.default_rng(seed), blobs(300, spread=2.0, seed=seed)
    weights = rng.integers(0, 3, len(X)) * (np.arange(len(X)) > 60) if weighted else None
    start = X[rng.choice(len(X), 5, replace=False)]
    start[1 : 1 + n_empty] = start[0]
    lengths = tuple(np.diff([0, *sorted(cuts), len(X)]).tolist())
    shared = {"init": start, "metric": metric, "refine_options": options}
    shared |= {"sample_weight": weights, "standardize": standardize}
    with small_samples():
        result = qframe.run(da.from_array(X, (lengths, 2)), **shared)
    expected = qframe.run(X, **shared)
    np.testing.assert_allclose(result.centers, expected.centers, atol=1e-9)
    np.testing.assert_allclose(result.initial_centers, expected.initial_centers, atol=1e-9)
    assert (result.n_iter, result.converged) == (expected.n_iter, expected.converged)
    assert_promises(result, X, weights, by_size=False)


def test_one_centre_is_the_mean_of_all_rows(large):
    np.testing.assert_allclose(qframe.run(uneven(large), 1).centers[0], large.mean(axis=0))


def test_by_default_it_does_not_creep_on_for_little_gain():
    X = da.from_array(np.random.default_rng(0).normal(size=(90_000, 4)), (30_000, -1))
    result, settled = (qframe.run(X, 8, refine_options={"tol": tol}) for tol in (None, 0))
    assert result.converged
    assert result.n_iter < settled.n_iter / 2
    assert result.inertia == pytest.approx(settled.inertia, rel=1e-3)


@pytest.mark.usefixtures("over_blocks")
@pytest.mark.parametrize("refine", ["kmeans", None])
def test_tied_rows_keep_the_promises(refine):
    X = np.random.default_rng(0).integers(0, 5, (400, 2))
    for seed in range(8):
        options = {"init": "k-means++", "refine": refine, "random_state": seed}
        assert_promises(qframe.run(da.from_array(X, (90, -1)), 5, **options), X)
