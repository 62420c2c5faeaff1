"""Where scikit-learn's rules differ from those of `qframe.run`, the estimators keep the former."""

import numpy as np
import polars as pl
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import haversine_distances

import qframe
from qframe.sklearn import Clusterer, KMeans, KMedoids
from tests.results import blobs

DEGREES = blobs(200, 2) * [2, 5]
RADIANS = np.radians(DEGREES)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kmedoids_takes_and_gives_radians(dtype):
    X = np.vstack([RADIANS, [np.pi / 2, -np.pi]]).astype(dtype)
    model = KMedoids(3, metric="haversine", random_state=0).fit(X)
    expected = haversine_distances(X.astype(float), X[model.medoid_indices_].astype(float))
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert_allclose(model.transform(X), expected, atol=1e-6)
    assert_array_equal(model.predict(X), expected.argmin(axis=1))
    assert model.inertia_ == pytest.approx(expected.min(axis=1).sum())
    assert model.score(X) == pytest.approx(-model.inertia_)
    again = KMedoids(3, metric="haversine", init=model.cluster_centers_[::-1]).fit(X)
    assert_array_equal(again.labels_, 2 - model.labels_)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert_array_equal(model.predict(X), again.labels_)


def test_a_callable_start_of_kmedoids_works_in_radians():
    def start(X, n_clusters, random_state):
        assert_allclose(X, RADIANS)
        return RADIANS[:n_clusters]

    model = KMedoids(3, metric="haversine", init=start).fit(RADIANS)
    assert_allclose(np.sort(model.result_.initial_centers, 0), np.sort(DEGREES[:3], 0))


def test_kmedoids_names_degrees_and_the_others_keep_them():
    model = KMedoids(3, metric="haversine", random_state=0).fit(RADIANS)
    for call in (KMedoids(3, metric="haversine").fit, model.predict, model.transform, model.score):
        with pytest.raises(ValueError, match=r"radians.*convert degrees"):
            call(DEGREES)
    in_degrees = Clusterer(3, metric="haversine", refine="kmedoids").fit(DEGREES)
    assert in_degrees.inertia_ == pytest.approx(6371.0088 * model.inertia_)


@pytest.mark.parametrize(
    "model", [KMeans(5), KMeans(5, init="random"), KMedoids(5), Clusterer(5, standardize=True)]
)
def test_too_few_distinct_rows_still_give_k_centres(model, tmp_path):
    X = np.repeat(np.eye(3), [2, 4, 3], axis=0)
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows") as caught:
        distances = model.fit_transform(X)
    assert len(caught) == 1
    assert distances.shape == (9, 5) == (len(X), len(model.get_feature_names_out()))
    assert_allclose(model.cluster_centers_[model.labels_], X, atol=1e-15)
    assert_array_equal(model.predict(X), model.labels_)
    model.result_.save(tmp_path / "model.qframe")
    assert [c.size for c in qframe.load(tmp_path / "model.qframe").summary()] == [4, 3, 2, 0, 0]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("seed", range(4))
def test_weightless_outliers_scale_tol_as_in_scikit_learn(form, seed):
    X = np.random.default_rng(seed).normal(size=(2000, 3))
    X[-5:] += 300
    weights = np.append(np.ones(1995), np.zeros(5))
    ours, theirs = (
        kind(6, init=X[:6], n_init=1).fit(form(X), sample_weight=weights)
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_)


def test_a_struct_is_held_to_the_order_of_the_fit():
    frame = pl.DataFrame(blobs(90, 2), ["a", "b"], orient="row")
    model = KMeans(3, random_state=0).fit(frame)
    assert_array_equal(model.predict(frame.to_struct()), model.labels_)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.select("b", "a").to_struct())


def test_no_rows_are_refused():
    with pytest.raises(ValueError, match="0 sample"):
        KMeans(3).fit(RADIANS).predict(RADIANS[:0])
