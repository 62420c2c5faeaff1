"""Lloyd's algorithm through `run`, against a naive loop and against scikit-learn."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans

import qframe


def naive_lloyd(X, centers, weights, steps, spherical):
    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True) if spherical else rows

    def nearest(centers):
        return ((X[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)

    X, centers = unit(X.astype(float)), unit(centers.astype(float))
    for _ in range(steps):
        members = (nearest(centers) == np.arange(len(centers))[:, None]) * weights
        if not members.any(axis=1).all():
            return None
        centers = unit(members @ X / members.sum(axis=1, keepdims=True))
    return centers, nearest(centers), weights @ ((X - centers[nearest(centers)]) ** 2).sum(axis=1)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10_000),
    d=st.sampled_from([2, 3, 7, 20, 70]),
    k=st.integers(1, 60),
    steps=st.integers(1, 12),
    dtype=st.sampled_from([np.float32, np.float64]),
    metric=st.sampled_from(["euclidean", "cosine"]),
    weighted=st.booleans(),
)
def test_iterates_are_those_of_the_naive_loop(seed, d, k, steps, dtype, metric, weighted):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(400, d)) + 3 * rng.integers(0, 2, (400, 1))).astype(dtype)
    weights = rng.uniform(0.2, 5, 400) if weighted else None
    expected = naive_lloyd(
        X, X[:k], weights if weighted else np.ones(400), steps, metric == "cosine"
    )
    options = {"max_iter": steps, "tol": 0}
    result = qframe.run(X, init=X[:k], metric=metric, sample_weight=weights, refine_options=options)
    assert_array_equal(result.labels, result.predict(X))
    if expected is not None:
        assert_allclose(result.centers, expected[0], atol=1e-10)
        assert_array_equal(result.labels, expected[1])
        assert result.inertia == pytest.approx(expected[2], rel=1e-10)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("max_iter", [1, 4, 300])
def test_max_iter_and_tol_mean_what_they_do_in_scikit_learn(tol, max_iter):
    X = np.random.default_rng(0).normal(size=(3000, 4)) * [1, 2, 3, 40]
    theirs = KMeans(9, init=X[:9], n_init=1, tol=tol, max_iter=max_iter).fit(X)
    ours = qframe.run(X, init=X[:9], refine_options={"tol": tol, "max_iter": max_iter})
    assert ours.n_iter == theirs.n_iter_
    assert ours.converged == (theirs.n_iter_ < max_iter)
    assert_array_equal(ours.labels, theirs.labels_)


def test_a_fill_value_that_leaves_a_cluster_leaves_no_rounding_behind():
    X = np.r_[np.random.default_rng(0).normal(size=(500, 2)), [[1e20, 1e20]]]
    result = qframe.run(X, init=[[0.0, 0.0], [-1e3, -1e3]])
    assert_allclose(result.centers, [X[:-1].mean(axis=0), X[-1]], rtol=1e-9)


def test_ten_million_float32_rows_agree_with_float64():
    X = np.random.default_rng(0).random((10_000_000, 1), np.float32) + np.float32(1000)
    X[::2] += 10
    result = qframe.run(X, init=X[:2])
    halves = [X[0::2].astype(float), X[1::2].astype(float)]
    assert_allclose(result.centers, [half.mean(axis=0) for half in halves], rtol=1e-13)
    assert result.inertia == pytest.approx(sum(half.var() * len(half) for half in halves), rel=1e-9)


def test_tied_rows_keep_the_lowest_label_after_renumbering():
    X = np.array([[0.0]] * 2 + [[1.0]] * 3 + [[2.0]] * 6)
    result = qframe.run(X, 2, init=lambda problem: [[0.0], [2.0]], refine=None)
    assert result.centers.tolist() == [[2.0], [0.0]]
    assert result.sizes.tolist() == [9, 2]
    assert_array_equal(result.labels, result.transform(X).argmin(axis=1))


def test_every_instruction_set_gives_the_same_bits():
    code = (
        "import numpy, qframe; X = numpy.random.default_rng(0).normal(size=(3000, 70));"
        "print([qframe.run(X[:, :d], init=X[:50, :d]).inertia.hex() for d in (2, 9, 70)])"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"QFRAME_SIMD": level}
        )
        for level in ("avx512", "avx2", "sse2")
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_single_long_rows_get_the_labels_of_the_whole_set(metric):
    X = np.random.default_rng(0).normal(1000, 1, (300, 96)).astype(np.float32)
    result = qframe.run(X, init=X[:40], metric=metric)
    assert [result.predict(row[None])[0] for row in X] == result.labels.tolist()
