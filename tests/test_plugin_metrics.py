"""A metric written in Python works wherever the built-in ones without a mean do."""

import threading

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

import qframe
from qframe import testing
from tests.interfaces import small_samples
from tests.results import blobs

X = blobs(900, 3, 4)


def chebyshev(rows, points):
    return cdist(rows, points, "chebyshev")


def run(distances, rows=X, **declared):
    return qframe.run(rows, 4, refine="kmedoids", metric=qframe.Metric(distances, **declared))


@pytest.mark.parametrize("declared", [False, True])
def test_it_agrees_with_its_matrix(declared):
    result, matrix = run(chebyshev, triangle_inequality=declared), chebyshev(X, X)
    expected = qframe.run(matrix, 4, refine="kmedoids", metric="precomputed")
    assert result.metric == "chebyshev"
    assert result.inertia == pytest.approx(expected.inertia, rel=1e-3)
    assert_allclose(result.transform(X), matrix[:, result.medoid_indices])
    assert_array_equal(result.labels, result.predict(X))
    score = silhouette_score(matrix, result.labels, metric="precomputed")
    assert result.silhouette() == pytest.approx(score, abs=1e-5)
    own = matrix[result.medoid_indices[0], result.labels == 0]
    assert result.summary()[0].spread == pytest.approx(own.mean())


def test_it_runs_over_blocks():
    with small_samples():
        result = run(chebyshev, da.from_array(X, (200, -1)))
    assert result.inertia == pytest.approx(chebyshev(X, X[result.medoid_indices]).min(1).sum())


def test_it_is_called_on_the_callers_thread_and_never_for_all_pairs():
    def watched(rows, points):
        threads.add(threading.get_ident())
        sizes.append(len(rows) * len(points))
        return chebyshev(rows, points)

    threads, sizes, rows = set(), [], blobs(20_000, 3, 4)
    run(watched, rows).silhouette(sample_size=2000)
    assert threads == {threading.get_ident()}
    assert max(sizes) < len(rows) ** 2 / 100


@pytest.mark.parametrize(
    ("distances", "cause"),
    [
        (lambda rows, points: 1 / 0, "ZeroDivisionError"),
        (lambda rows, points: np.zeros(3), "shape"),
        (lambda rows, points: -chebyshev(rows, points), "range"),
        (lambda rows, points: np.nan * chebyshev(rows, points), "nan"),
    ],
)
def test_a_faulty_one_is_named(distances, cause):
    with pytest.raises(qframe.PluginError, match=f"metric 'mine' failed.*{cause}"):
        run(distances, name="mine")


@pytest.mark.parametrize("name", ["", "cosine"])
def test_kmeans_refuses_it_under_any_name(name):
    with pytest.raises(qframe.InputError, match='refine="kmedoids"'):
        qframe.run(X, 4, metric=qframe.Metric(chebyshev, name=name))


@pytest.mark.parametrize("name", ["mine", "euclidean"])
def test_one_that_no_plugin_offers_is_not_saved(name, tmp_path):
    with pytest.raises(ValueError, match="qframe_metrics"):
        run(chebyshev, name=name).save(tmp_path / "model.qframe")


@pytest.mark.parametrize(
    ("distances", "check"),
    [
        (lambda a, b: chebyshev(a, b) + 1, "zero_and_symmetric"),
        (lambda a, b: chebyshev(a, b) * a[:, :1], "zero_and_symmetric"),
        (lambda a, b: chebyshev(a, b) ** 2, "triangle_inequality"),
        (lambda a, b: chebyshev(a, b) / a.mean(), "independent_rows"),
    ],
)
def test_the_conformance_suite_catches_what_is_no_metric(distances, check):
    with pytest.raises(testing.ConformanceError, match=f"metric 'mine' fails {check}"):
        testing.check_metric(qframe.Metric(distances, triangle_inequality=True, name="mine"))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", qframe.Metric(chebyshev)])
def test_the_conformance_suite_passes_a_metric(metric):
    testing.check_metric(metric)
