"""The swap search against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import qframe
from benchmarks.datasets import load
from tests.test_metrics import METRICS, reference, sample


def fit(X, k=None, **arguments):
    return qframe.run(X, k, refine="kmedoids", **arguments)


def assert_no_swap_improves(result, distances, weights=None, tolerance=1e-6):
    medoids = result.medoid_indices
    weights = np.ones(len(distances)) if weights is None else weights
    assert len(set(medoids)) == len(medoids)
    assert result.converged
    loss = weights @ distances[:, medoids].min(axis=1)
    assert result.inertia == pytest.approx(loss, rel=1e-10, abs=1e-12)
    for leaving in range(len(medoids)):
        rest = distances[:, np.delete(medoids, leaving)].min(axis=1, initial=np.inf)
        losses = weights @ np.minimum(distances, rest[:, None])
        assert losses.min() >= result.inertia * (1 - tolerance) - 1e-12


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([2, 5, 12, 40, 101, 300]),
    d=st.sampled_from([2, 5, 70]),
    k=st.integers(1, 20),
    metric=st.sampled_from(METRICS),
    weighted=st.booleans(),
    kicks=st.sampled_from([0, None]),
)
def test_no_single_swap_improves_from_a_poor_start(seed, n, d, k, metric, weighted, kicks):
    rng = np.random.default_rng(seed)
    X, distances = sample(rng, n, d, metric)
    weights = rng.lognormal(size=n) if weighted else None
    huddle = X[distances[0].argsort()[:k]]
    result = fit(
        X, init=huddle, metric=metric, sample_weight=weights, refine_options={"kicks": kicks}
    )
    assert_no_swap_improves(result, distances, weights)
    np.testing.assert_array_equal(result.labels, result.predict(X))


@pytest.mark.parametrize("metric", METRICS)
def test_two_thousand_rows_still_have_every_swap_tried(metric):
    X, distances = sample(np.random.default_rng(1), 2000, 60, metric)
    assert_no_swap_improves(fit(X, 5, init="random", metric=metric, effort="fast"), distances)


def test_equal_starting_centres_become_distinct_medoids():
    X = np.random.default_rng(0).integers(0, 4, (200, 2)).astype(float)
    result = fit(X, init=np.full((6, 2), 50.0), metric="manhattan")
    assert len(np.unique(result.centers, axis=0)) == 6
    assert_no_swap_improves(result, cdist(X, X, "cityblock"))


def test_an_asymmetric_matrix_holds_the_cost_of_each_row_under_each_column():
    costs = np.random.default_rng(0).uniform(1, 9, (60, 60)) * (1 - np.eye(60))
    assert_no_swap_improves(fit(costs, 4, metric="precomputed"), costs)


@pytest.mark.parametrize("gap", [1e3, 1e5, 1e9])
@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_tiny_clusters_far_apart_are_searched_as_exactly(gap, scale):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(400, 3)) + gap * rng.integers(0, 3, (400, 1))) * scale
    result = fit(X, 7, init="random")
    assert result.inertia / scale < 800
    assert_no_swap_improves(result, cdist(X, X), tolerance=1e-5)


def test_places_metres_apart_are_told_apart():
    X = np.random.default_rng(0).normal([48.85, 2.35], 1e-4, (300, 2))
    result = fit(X, 5, init="random", metric="haversine")
    assert_no_swap_improves(result, reference(X, X, "haversine"))


def test_max_iter_stops_the_search():
    X = np.random.default_rng(0).normal(size=(500, 2))
    result = fit(X, init=X[X[:, 0].argsort()[:8]], refine_options={"max_iter": 1})
    assert (result.n_iter, result.converged) == (1, False)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sampled_search_is_close_to_trying_every_swap(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 4)) + 5 * rng.normal(size=(8, 4))[rng.integers(0, 8, 9000)]
    start = qframe.run(X, 8, metric="cosine" if metric == "cosine" else "euclidean").centers
    sampled = fit(X, init=start, metric=metric, effort="fast")
    full = fit(X, init=start, metric=metric, effort="best", refine_options={"kicks": 0})
    assert sampled.inertia <= full.inertia * 1.0005


@pytest.mark.parametrize("d", [2, 32])
def test_large_data_keeps_a_cluster_of_one_row_in_a_thousand_on_any_threads(d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, d)) + 20 * (np.arange(40_000) % 4)[:, None]
    X[-40:] = rng.normal(-400, 1, (40, d))
    first, *others = (fit(X, init=X[:20:4], n_threads=threads) for threads in (1, 2, 7))
    assert sorted(first.sizes) == [40] + [9990] * 4
    for other in others:
        np.testing.assert_array_equal(other.medoid_indices, first.medoid_indices)


@pytest.mark.parametrize(("name", "k", "loss"), [("a3", 50, 1.31071e7), ("letter", 26, 112_380)])
def test_the_loss_matches_fasterpam(name, k, loss):
    assert fit(load(name)[0], k).inertia <= loss * 1.001


def test_a_memmap_too_large_to_copy_gives_the_medoids_of_the_array(tmp_path):
    X = np.random.default_rng(0).random((140_000, 128), np.float32)
    X[::2] += 1
    np.save(tmp_path / "rows.npy", X)
    options = {"init": X[:2], "refine": "kmedoids", "effort": "fast"}
    mapped = qframe.run(np.load(tmp_path / "rows.npy", mmap_mode="r"), **options)
    assert mapped.medoid_indices.tolist() == qframe.run(X, **options).medoid_indices.tolist()
