"""Distances under every metric against plain formulas, and the checks on their input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import qframe
from qframe import kernels

SCIPY_NAMES = {"euclidean": "euclidean", "cosine": "cosine", "manhattan": "cityblock"}
METRICS = [*SCIPY_NAMES, "haversine", "precomputed"]


def reference(A, B, metric):
    A, B = np.asarray(A, float), np.asarray(B, float)
    if metric != "haversine":
        return cdist(A, B, SCIPY_NAMES[metric])
    (lat_a, lon_a), (lat_b, lon_b) = np.radians(A).T[:, :, None], np.radians(B).T[:, None]
    narrowing = np.cos(lat_a) * np.cos(lat_b)
    square = np.sin((lat_a - lat_b) / 2) ** 2 + narrowing * np.sin((lon_a - lon_b) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(square))


def sample(rng, n, d, metric):
    """Rows that `metric` accepts, and the distances between them."""
    if metric == "precomputed":
        points = rng.normal(size=(n, d))
        # Squared distances break the triangle inequality, which a matrix need not obey.
        distances = cdist(points, points, "sqeuclidean")
        return distances, distances
    haversine = metric == "haversine"
    X = rng.uniform(-1, 1, (n, 2)) * [90, 180] if haversine else rng.normal(size=(n, d))
    return X, reference(X, X, metric)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 150),
    d=st.sampled_from([2, 3, 9, 48, 131]),
    k=st.integers(1, 40),
    metric=st.sampled_from(METRICS[:4]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_transform_and_predict_agree_with_the_formulas(seed, n, d, k, metric, dtype):
    rows, _ = sample(np.random.default_rng(seed), n + k, d, metric)
    centers, X = rows[:k], rows[k:].astype(dtype)
    model = qframe.run(centers, init=centers, refine=None, metric=metric)
    expected = reference(X, centers, metric)
    narrow = metric == "cosine" and dtype == np.float32
    np.testing.assert_allclose(model.transform(X), expected, 2e-5 if narrow else 1e-10, 1e-14)
    np.testing.assert_array_equal(model.predict(X), expected.argmin(axis=1))


@pytest.mark.parametrize("d", [2, 100])
@pytest.mark.parametrize("offsets", [[1e9], [-1e9, 0, 1e9]])
def test_offsets_cost_no_precision(d, offsets):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, d)) + rng.choice(offsets, (200, 1))
    np.testing.assert_allclose(kernels.distances(X, X[:30]), cdist(X, X[:30]), rtol=1e-12, atol=0)


def test_manhattan_ties_go_to_the_lower_index():
    X = np.indices((9, 9)).reshape(2, -1).T.astype(float)
    result = qframe.run(X, init=X[::7], refine=None, metric="manhattan")
    np.testing.assert_array_equal(result.labels, cdist(X, X[::7], "cityblock").argmin(axis=1))


def test_new_rows_of_a_precomputed_matrix_list_their_distances_to_the_training_rows():
    _, distances = sample(np.random.default_rng(0), 90, 3, "precomputed")
    result = qframe.run(distances[:70, :70], 9, refine="kmedoids", metric="precomputed")
    expected = distances[70:, result.medoid_indices]
    np.testing.assert_array_equal(result.transform(distances[70:, :70]), expected)
    np.testing.assert_array_equal(result.predict(distances[70:, :70]), expected.argmin(axis=1))


@pytest.mark.parametrize("init", ["auto", "qho", "pso-ga"])
@pytest.mark.parametrize("metric", ["haversine", "precomputed"])
def test_initializers_find_groups_that_straddle_the_date_line_and_the_pole(init, metric):
    rng = np.random.default_rng(0)
    date_line = np.column_stack([rng.normal(0, 1, 200), rng.normal(0, 1, 200) % 360 - 180])
    x, y = rng.normal(size=(2, 200))
    pole = np.column_stack([90 - np.hypot(x, y), np.degrees(np.arctan2(y, x))])
    X = np.concatenate([date_line, pole, rng.normal([-40, 20], 1, (200, 2))])
    X = X if metric == "haversine" else reference(X, X, "haversine")
    labels = qframe.run(X, init=init, refine=None, metric=metric).labels.reshape(3, 200)
    assert (labels == labels[:, :1]).all()
    assert sorted(labels[:, 0]) == [0, 1, 2]


def test_the_embedding_of_euclidean_distances_reproduces_them():
    X = np.random.default_rng(0).normal(size=(400, 5))
    seen = []

    def spy(problem):
        seen.append(problem.X)
        return problem.X[: problem.k]

    qframe.run(cdist(X, X), 3, init=spy, refine=None, metric="precomputed")
    np.testing.assert_allclose(cdist(seen[0], seen[0]), cdist(X, X), atol=1e-9)


@pytest.mark.parametrize(
    ("metric", "X", "message"),
    [
        ("haversine", np.zeros((4, 3)), "two columns"),
        ("haversine", [[0, 0], [120, 30]], "row 1 of X has the latitude 120"),
        ("haversine", [[0, 0], [10, 5e5]], "row 1 of X has the longitude"),
        ("precomputed", np.zeros((4, 3)), "square"),
        ("precomputed", [[0, 1], [-1, 0]], "row 1, column 0.*negative"),
        ("precomputed", [[1, 0.2], [0.2, 1]], "diagonal"),
    ],
)
def test_rows_that_make_no_sense_are_refused(metric, X, message):
    with pytest.raises(ValueError, match=message):
        qframe.run(X, 2, refine="kmedoids", metric=metric)


def test_rounding_on_the_diagonal_is_accepted():
    distances = 1 - np.corrcoef(np.random.default_rng(0).normal(size=(30, 7)))
    distances[0, 0], distances[1, 1] = -2e-16, 2e-16
    result = qframe.run(distances, 4, refine="kmedoids", metric="precomputed")
    assert result.inertia == pytest.approx(distances[:, result.medoid_indices].min(axis=1).sum())


def test_different_points_may_be_at_distance_zero(tmp_path):
    X = np.repeat([0.0, 1, 2, 9], 2)[:, None]
    assert qframe.run(cdist(X, X), 2, refine="kmedoids", metric="precomputed").inertia == 4
    hub = np.array([[0, 0, 5, 5], [0, 0, 1, 1], [5, 1, 0, 5], [5, 1, 5, 0]])
    for weights in (None, [0, 1, 1, 1]):
        result = qframe.run(hub, 1, refine="kmedoids", metric="precomputed", sample_weight=weights)
        assert (result.medoid_indices.tolist(), result.inertia) == ([1], 2)
        assert result.centers.tolist() == [hub[1].tolist()]
        result.save(tmp_path / "model")
        assert qframe.load(tmp_path / "model").transform(hub).tolist() == hub[:, [1]].tolist()


@pytest.mark.parametrize(("n", "d", "k"), [(3, 2, 2), (5000, 3, 4), (700, 60, 9), (700, 60, 50)])
@pytest.mark.parametrize(
    ("value", "dtype", "size"),
    [
        (np.nan, np.float32, 1),
        (-np.inf, np.float32, 1),
        (np.nan, np.float64, 1),
        (2e140, np.float64, 1),
        (2e140, np.float64, 1e139),
    ],
)
def test_predict_names_the_first_bad_value_wherever_it_lies(n, d, k, value, dtype, size):
    X = (size * np.random.default_rng(0).random((n, d))).astype(dtype)
    model = qframe.run(X, init=X[:k], refine=None)
    for first in (0, n // 2, n - 1):
        for rows in (np.s_[first], np.s_[first:]):
            bad = X.copy()
            bad[rows, -1] = value
            with pytest.raises(ValueError, match=f"row {first}, column {d - 1}"):
                model.predict(bad)


def test_small_cosine_distances_of_float32_rows_keep_their_digits():
    X = (1 + 1e-3 * np.random.default_rng(0).normal(size=(200, 64))).astype(np.float32)
    model = qframe.run(X, 20, metric="cosine")
    np.testing.assert_allclose(model.transform(X), cdist(X, model.centers, "cosine"), 1e-7, 1e-15)


@pytest.mark.parametrize("spread", [1, 0.1, 0.01])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_rounding_of_float32_cosines_is_no_fault(spread, dtype):
    rng = np.random.default_rng(0)
    topics = 1 + spread * rng.normal(size=(3, 384))
    E = (topics[np.arange(300) % 3] + spread / 3 * rng.normal(size=(300, 384))).astype(np.float32)
    E /= np.linalg.norm(E, axis=1, keepdims=True)
    matrix = (1 - E @ E.T).astype(dtype)
    assert matrix.min() < 0
    result = qframe.run(matrix, 3, metric="precomputed", refine="kmedoids")
    assert len(set(zip(result.labels, np.arange(300) % 3, strict=True))) == 3
    np.testing.assert_array_equal(result.predict(matrix), result.labels)
    assert result.predict(matrix[[matrix.diagonal().argmin()]]).shape == (1,)
    assert len(result.summary()) == 3
    with pytest.raises(ValueError, match="not similarities"):
        qframe.run(E @ E.T, 3, metric="precomputed", refine="kmedoids")
