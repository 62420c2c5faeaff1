"""Layouts, float widths, frames and sparse matrices, through every interface."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from qframe.testing._contract import _layouts
from qframe.testing._samples import groups
from tests.interfaces import DASK_ARRAYS, DASK_FRAMES, ESTIMATORS, through

X, TRUTH, FIRSTS = groups(600, 4, n_columns=3)
FRAME = pd.DataFrame(X, columns=list("abc"))


@through(but=DASK_FRAMES)
def test_the_layout_changes_nothing_and_the_input_is_left_alone(fit, tmp_path):
    weights = np.linspace(1, 2, len(X))
    expected = fit(X.copy(), 4, sample_weight=weights.copy())
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r+")
    for name, rows in (_layouts(X) | {"memory-mapped": mapped}).items():
        given = weights.copy()
        found = fit(rows, 4, sample_weight=given)
        assert_array_equal(found.centers, expected.centers, name)
        assert_array_equal(found.predict(rows), expected.labels, name)
        assert_array_equal(rows, X, name)
        assert_array_equal(given, weights, name)


@through()
@pytest.mark.parametrize("widths", [(np.float32, np.float64), (np.float64, np.float32)])
def test_a_fit_in_one_width_predicts_in_the_other(fit, widths):
    found = fit(X.astype(widths[0]), 4)
    assert_array_equal(found.predict(X.astype(widths[1])), found.labels)


@through("run", *DASK_FRAMES)
def test_columns_are_matched_by_name(fit):
    found = fit(FRAME, 4)
    assert_array_equal(found.predict(FRAME.assign(id="x")[["c", "id", "a", "b"]]), found.labels)


@through(*ESTIMATORS)
def test_estimators_refuse_another_order_as_scikit_learn_requires(fit):
    found = fit(FRAME, 4)
    with pytest.raises(ValueError, match="same order"):
        found.predict(FRAME[["c", "a", "b"]])
    assert_array_equal(found.result.predict(FRAME[["c", "a", "b"]]), found.labels)


@through(but=DASK_ARRAYS)
def test_a_missing_column_is_named(fit):
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]|missing:\n- b"):
        fit(FRAME, 4).predict(FRAME[["a", "c"]])


@through(but=("KMeans", *DASK_ARRAYS))
def test_longitude_before_latitude_is_refused(fit):
    with pytest.raises(ValueError, match="swap them"):
        fit(
            pd.DataFrame(X[:, :2], columns=["lon", "lat"]), 4, refine="kmedoids", metric="haversine"
        )


def spread_out(n_columns):
    """`X` in the last of many columns, each row stored backwards under 64-bit indices."""
    matrix = sparse.csr_array((len(X), n_columns))
    matrix.data, matrix.indptr = X[:, ::-1].ravel(), 3 * np.arange(len(X) + 1)
    matrix.indices = np.tile(n_columns - np.arange(1, 4), len(X))
    return matrix


@through("run", "KMeans", "Clusterer")
def test_sparse_rows_give_the_dense_result_and_stay_sparse(fit):
    rows, expected = spread_out(20_000), fit(X, 4)
    tracemalloc.start()
    found = fit(rows, 4)
    predicted, peak = found.predict(rows), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found.labels, expected.labels)
    assert_array_equal(predicted, expected.labels)
    assert_allclose(found.centers[:, -3:], expected.centers)
    assert peak < 8 * np.prod(rows.shape) / 4
    assert_array_equal(rows.indices, spread_out(20_000).indices)


@through("KMedoids")
def test_sparse_rows_are_refused_where_they_would_be_made_dense(fit):
    with pytest.raises(TypeError, match="needs dense input"):
        fit(spread_out(5), 4)


@through(but=("KMeans", "KMedoids"))
@pytest.mark.parametrize(
    ("init", "options"), [("qho", {"scale": 1e-9}), ("pso-ga", {"particles": 2_000_000_000})]
)
def test_an_option_that_needs_too_much_memory_is_refused(fit, init, options):
    with pytest.raises(ValueError, match="GiB"):
        fit(X, 4, init=init, init_options=options)
