"""Initializers and refiners, on the sample and over all blocks."""

import dask.array as da
import numpy as np
import pytest

import qframe
from qframe import kernels
from tests.dask_collections.samples import LENGTHS, assert_promises, blobs, uneven, unknown


@pytest.mark.parametrize("init", [p.name for p in qframe.plugins() if p.kind == "initializer"])
def test_every_initializer(large, init):
    result = qframe.run(uneven(large), 6, init=init, refine="breathing", effort="fast")
    assert result.inertia == pytest.approx(3 * len(large), rel=0.01)
    assert_promises(result, large)


@pytest.mark.parametrize("weights", [True, False])
def test_a_callable_sees_a_sample_of_real_rows(large, weights):
    @qframe.supports(weights=weights)
    def spy(problem):
        seen.append(problem)
        return kernels.take(problem, kernels.kmeans_plusplus(problem, problem.k))

    seen = []
    result = qframe.run(uneven(large), 6, init=spy, refine=None)
    (problem,) = seen
    assert problem.shape[0] < len(large) / 2
    assert (problem.sample_weight is not None) == weights
    np.testing.assert_array_equal(problem.X, large[result.details["dask"]["sample_rows"]])
    mean = np.average(problem.X, axis=0, weights=problem.sample_weight)
    np.testing.assert_allclose(mean, large.mean(axis=0), atol=0.5)
    np.testing.assert_array_equal(result.initial_centers, result.centers)
    assert_promises(result, large)


def test_a_cluster_of_five_rows_survives_the_tree():
    X = blobs(400_000, n_columns=2)
    X[123_456:123_461] += 2000
    result = qframe.run(da.from_array(X, (22_000, -1)), 7, effort="fast")
    assert result.sizes[-1] == 5


def test_breathing_leaves_a_poor_start_that_kmeans_cannot(large):
    X, start = uneven(large), large[-6:]
    stuck, freed = (qframe.run(X, init=start, refine=r) for r in ("kmeans", "breathing"))
    assert freed.inertia == pytest.approx(3 * len(large), rel=0.01)
    assert stuck.inertia > 2 * freed.inertia


def test_a_chain_with_a_refiner_of_the_callers(large):
    def one_step(problem, centers):
        return kernels.means(problem, kernels.nearest(problem, centers), centers)

    result = qframe.run(uneven(large), 6, refine=["kmedoids", one_step, "kmeans"])
    assert (result.refine, result.medoid_indices) == (("kmedoids", "one_step", "kmeans"), None)
    assert result.inertia == pytest.approx(qframe.run(large, 6).inertia)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "haversine"])
def test_medoids_are_real_rows_with_the_full_loss(large, metric):
    X, weights = large[:, :2], np.arange(len(large)) % 3
    shared = {"refine": "kmedoids", "metric": metric, "sample_weight": weights}
    result = qframe.run(uneven(X), 4, standardize=metric == "manhattan", **shared)
    rows = X[result.medoid_indices]
    if metric == "cosine":
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    np.testing.assert_allclose(result.centers, rows, rtol=1e-14)
    assert weights[result.medoid_indices].all()
    assert_promises(result, X, weights)


def test_a_medoid_need_not_be_in_the_sample():
    X = np.random.default_rng(0).normal(size=(sum(LENGTHS), 24))
    X[60_000:] += 10
    X[[17, 99_999]] = [[0], [10]]
    result = qframe.run(uneven(X), 2, refine="kmedoids")
    assert sorted(result.medoid_indices) == [17, 99_999]
    assert not np.isin(result.medoid_indices, result.details["dask"]["sample_rows"]).all()


def test_given_centres_stay_as_they_are_without_a_refiner(over_blocks, small):
    start = np.array([[1e3, 0, 0], small[0], small[-1]])
    result = qframe.run(da.from_array(small, 100), init=start, refine=None)
    np.testing.assert_array_equal(result.centers, start)
    assert result.sizes[0] == 0


def test_an_initializers_empty_cluster_is_reseeded(over_blocks, small):
    start = np.array([[1e3, 0, 0], small[0], small[-1]])
    options = {"init": lambda problem: start, "refine": None}
    result = qframe.run(da.from_array(small, 100), 3, **options)
    np.testing.assert_array_equal(result.centers, qframe.run(small, 3, **options).centers)


def test_a_row_that_the_sample_misses_still_counts_as_distinct():
    X, weights = np.arange(sum(LENGTHS))[:, None] % 3.0, np.ones(sum(LENGTHS))
    X[70_000], weights[70_000] = 1.001, 1e-9
    plain = qframe.supports(weights=False)(lambda problem: problem.X[: problem.k])
    for options in ({"sample_weight": weights}, {"init": plain}):
        assert qframe.run(uneven(X), 4, **options).n_clusters == 4


def test_progress_rises_through_each_stage(large):
    calls = {}
    qframe.run(uneven(large), 9, progress=lambda s, f: calls.setdefault(s, []).append(f))
    assert list(calls) == ["sample", "auto", "kmeans"]
    assert calls["kmeans"] == sorted(calls["kmeans"])
    assert all((fractions[0], fractions[-1]) == (0, 1) for fractions in calls.values())


def test_the_summary_stands_for_all_rows(large):
    result = qframe.run(uneven(large), 6)
    typical = [cluster.typical_row for cluster in result.summary()]
    np.testing.assert_allclose(large[typical], result.centers, atol=0.5)
    np.testing.assert_array_equal([cluster.size for cluster in result.summary()], result.sizes)


@pytest.mark.parametrize("init", [p.name for p in qframe.plugins() if p.kind == "initializer"])
@pytest.mark.parametrize(
    ("refine", "metric"),
    [(r, m) for r in ("kmeans", "breathing", None) for m in ("euclidean", "cosine")]
    + [("kmedoids", m) for m in ("euclidean", "cosine", "manhattan", "haversine")],
)
def test_every_combination_keeps_the_promises(over_blocks, small, init, refine, metric):
    X = small[:, :2]
    blocks = unknown(da.from_array(X, ((0, 400, 1, 199), -1)))
    assert_promises(qframe.run(blocks, 4, init=init, refine=refine, metric=metric), X)
