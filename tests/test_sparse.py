import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import qframe
from benchmarks.text import topics


def scattered(seed, n=120, d=30):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.3)
    X[:, 0] += 3 * rng.integers(1, 4, n)
    return X


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    k=st.integers(1, 70),
    metric=st.sampled_from(["euclidean", "cosine"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    init=st.sampled_from(["random", "k-means++"]),
    weighted=st.booleans(),
)
def test_sparse_gives_the_dense_result(seed, k, metric, dtype, init, weighted):
    X = scattered(seed).astype(dtype)
    weights = np.arange(len(X)) % 5 if weighted else None
    start = qframe.run(sparse.csr_array(X), k, init=init, refine=None, metric=metric).centers
    options = {"init": start, "metric": metric, "sample_weight": weights}
    dense, ours = qframe.run(X, **options), qframe.run(sparse.csr_array(X), **options)
    assert_array_equal(ours.labels, dense.labels)
    assert_allclose(ours.centers, dense.centers, atol=1e-10)
    assert ours.inertia == pytest.approx(dense.inertia)
    assert_array_equal(dense.predict(sparse.csr_array(X)), dense.labels)
    assert_allclose(dense.transform(sparse.csr_array(X)), dense.transform(X), atol=1e-9)


def unsorted(X):
    rows = sparse.csr_matrix(X[:, ::-1])
    return sparse.csr_matrix((rows.data, X.shape[1] - 1 - rows.indices, rows.indptr), X.shape)


def wide_indices(X):
    rows = sparse.csr_array(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


def split_entries(X):
    rows = sparse.csr_matrix(X)
    parts = (np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), 2 * rows.indptr)
    return sparse.csr_matrix(parts, X.shape)


@pytest.mark.parametrize(
    "form", [unsorted, wide_indices, split_entries, sparse.csc_array, sparse.coo_matrix]
)
@pytest.mark.parametrize("k", [3, None])
def test_every_sparse_form_gives_the_dense_result_and_is_left_alone(form, k):
    X = scattered(1)
    X[:, 0] *= 5
    rows = form(X)
    before = rows.data.copy()
    assert_array_equal(qframe.run(rows, k).labels, qframe.run(X, k).labels)
    assert_array_equal(rows.data, before)
    assert rows.data.flags.writeable


def test_a_large_offset_costs_no_precision():
    X = scattered(2)
    shifted = X + np.eye(1, X.shape[1]) * 1e9
    ours = qframe.run(sparse.csr_array(shifted), init=shifted[:5])
    assert_array_equal(ours.labels, qframe.run(X, init=X[:5]).labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("k", [8, None])
def test_auto_finds_the_topics_of_text_without_making_it_dense(metric, k):
    X, truth = topics(3000, 40_000, 8, seed=0)
    tracemalloc.start()
    result = qframe.run(X, k, metric=metric)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1]
    assert result.n_clusters == 8
    agreeing = sum(np.bincount(truth[result.labels == c]).max() for c in range(8))
    assert agreeing > 0.98 * len(truth)


def with_far_rows(n_rows, n_far, layout):
    """Three blobs and a few far rows, as CSR and as the dense columns that matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3)) + 10 * np.eye(3)[rng.integers(3, size=n_rows)]
    far = rng.choice(n_rows, n_far, replace=False)
    X[far] -= 1e4
    if layout == "narrow":
        return sparse.csr_array(X), X, far
    # Faint entries in many more columns call for a projection.
    n_columns, faint = (2**20, 0) if layout == "padded" else (5000, 1e-3)
    places = (np.arange(n_rows), rng.integers(n_columns - 3, size=n_rows))
    rest = sparse.csr_array((np.full(n_rows, faint), places), (n_rows, n_columns - 3))
    rest.eliminate_zeros()
    return sparse.hstack([rest, sparse.csr_array(X)], format="csr"), X, far


def is_apart(labels, rows):
    return np.isin(labels, labels[rows]).sum() == len(rows)


@pytest.mark.parametrize(("k", "n_far"), [(4, 5), (None, 40)])
@pytest.mark.parametrize(
    ("layout", "metric", "weighted"),
    [
        *itertools.product(["narrow", "projected"], ["euclidean", "cosine"], [False, True]),
        ("padded", "euclidean", False),
    ],
)
def test_auto_keeps_a_small_far_group_as_in_dense_rows(layout, metric, weighted, k, n_far):
    rows, X, far = with_far_rows(200_000, n_far, layout)
    weights = 1e14 * (1 + np.arange(len(X)) % 5) if weighted else None
    options = {"metric": metric, "sample_weight": weights, "refine": None}
    dense = qframe.run(X, k, **options)
    for seed in range(1 if layout == "padded" else 3):
        ours = qframe.run(rows, k, random_state=seed, **options)
        assert is_apart(ours.labels, far) == is_apart(dense.labels, far)
        assert ours.inertia == pytest.approx(dense.inertia, rel=0.02)


def test_the_projection_does_not_depend_on_threads():
    X, _ = topics(12_000, 5000, 4, seed=0, length=20)
    one, three = (qframe.run(X, 4, refine=None, n_threads=threads) for threads in (1, 3))
    assert_array_equal(one.centers, three.centers)


def test_an_all_zero_matrix_is_one_cluster():
    assert qframe.run(sparse.csr_array((5, 3))).n_clusters == 1


def test_faults_are_named_by_row_and_column():
    X = scattered(3)
    X[7, 11] = np.nan
    with pytest.raises(ValueError, match="row 7, column 11"):
        qframe.run(sparse.csr_array(X), 2)
    X[7] = 0
    with pytest.raises(ValueError, match="row 7"):
        qframe.run(sparse.csr_array(X), 2, metric="cosine")
    broken = sparse.csr_array(X)
    broken.indices[0] = 999
    with pytest.raises(ValueError, match="not a valid CSR"):
        qframe.run(broken, 2)


@pytest.mark.parametrize(
    "options", [{"init": "qho"}, {"refine": "kmedoids"}, {"standardize": True}]
)
def test_what_needs_dense_input_says_so_before_any_work(options):
    calls = []
    with pytest.raises((TypeError, ValueError), match="dense"):
        qframe.run(
            sparse.csr_array(scattered(4)), 3, progress=lambda *a: calls.append(a), **options
        )
    assert not calls
