"""`qframe.compare`."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, silhouette_score

import qframe
from qframe._analysis.agreement import adjusted_rand_index
from tests.results import blobs

X = blobs(150)
CLASSES = np.arange(150) % 3


def broken(problem):
    raise RuntimeError("<b>no</b>")


def test_each_row_is_what_run_gives():
    table = qframe.compare(
        X, 4, init=["random", "auto"], refine=["kmeans", None], labels=CLASSES, random_state=5
    )
    pairs = [(init, refine) for init in ("random", "auto") for refine in ("kmeans", None)]
    for trial, (init, refine) in zip(table, pairs, strict=True):
        result = qframe.run(X, 4, init=init, refine=refine, random_state=5)
        assert (trial.init, trial.refine, trial.error) == (init, refine or "none", None)
        assert (trial.n_clusters, trial.objective, trial.n_iter) == (
            4,
            result.inertia,
            result.n_iter,
        )
        assert trial.silhouette == pytest.approx(silhouette_score(X, result.labels))
        assert trial.ari == pytest.approx(adjusted_rand_score(CLASSES, result.labels))
        assert trial.seconds > 0
        np.testing.assert_array_equal(trial.result.labels, result.labels)


def test_by_default_every_initializer_runs_and_finds_k():
    table = qframe.compare(X)
    assert [t.init for t in table] == [p.name for p in qframe.plugins() if p.kind == "initializer"]
    assert {(t.refine, t.error, t.ari) for t in table} == {("kmeans", None, None)}
    assert table[0].n_clusters == 3
    assert "ARI" not in str(table)


def test_a_metric_without_a_mean_gets_medoids():
    assert qframe.compare(X, 3, init="random", metric="manhattan")[0].refine == "kmedoids"


def test_an_inner_list_is_a_chain_and_mixed_objectives_are_pointed_out():
    table = qframe.compare(X, 3, init="random", refine=["kmeans", ["kmeans", "kmedoids"]])
    assert [trial.refine for trial in table] == ["kmeans", "kmeans > kmedoids"]
    assert "plain distances for medoids" in str(table)


def test_results_keep_the_names_of_a_frame():
    frame = pl.DataFrame(X, schema=list("abcd"))
    result = qframe.compare(frame, 3, init="auto")[0].result
    np.testing.assert_array_equal(result.predict(frame[list("dcba")]), result.labels)


def test_options_go_to_the_stages_that_take_them():
    def some_rows(problem, first=0):
        return problem.X[first : first + 3]

    table = qframe.compare(X, 3, init=[some_rows, "random"], refine=None, init_options={"first": 9})
    assert [trial.error for trial in table] == [None, None]
    assert set(map(tuple, table[0].result.centers)) == set(map(tuple, X[9:12]))
    with pytest.raises(TypeError, match="'frist', which none of the methods takes"):
        qframe.compare(X, 3, init=[some_rows, "random"], init_options={"frist": 9})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_one_failure_does_not_cost_the_rest(frame):
    table = qframe.compare(X, 3, init=[broken, "auto"])
    assert [trial.n_clusters for trial in table] == [None, 3]
    assert "broken with kmeans failed" in str(table)
    assert "&lt;b&gt;no" in table._repr_html_()
    assert frame(table.to_dict()).shape == (2, 9)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"X": np.full((9, 2), np.nan)}, ValueError, "finite"),
        ({"n_clusters": 151}, ValueError, "only 150 rows"),
        ({"init": ["auto", "rnadom"]}, ValueError, "Did you mean 'random'"),
        ({"init": []}, ValueError, "init is empty"),
        ({"labels": CLASSES[1:]}, ValueError, "one entry for each row"),
        ({"labels": [None] * 150}, ValueError, "no known class"),
        ({"standardise": True}, TypeError, "standardise"),
    ],
)
def test_bad_input_is_raised(arguments, error, cause):
    with pytest.raises(error, match=cause):
        qframe.compare(**{"X": X} | arguments)


@pytest.mark.parametrize(
    "labels",
    [
        [None, float("nan"), *"cab" * 49, "c"],
        pd.Series([None, None, *"cab" * 49, "c"], dtype="string"),
        pd.Series([None, None, *"cab" * 49, "c"], dtype="category"),
        pl.Series([None, None, *"cab" * 49, "c"]),
        np.where(np.arange(150) < 2, np.nan, CLASSES),
        np.ma.masked_array(np.r_[9, 9, CLASSES[2:]], np.arange(150) < 2),
    ],
)
def test_rows_of_unknown_class_are_left_out(labels):
    assert qframe.compare(X, 3, init="auto", labels=labels)[0].ari == 1


def test_dask_rows_are_compared():
    (trial,) = qframe.compare(da.from_array(X, chunks=(50, -1)), 3, init="auto", labels=CLASSES)
    assert trial.ari == 1
    assert trial.silhouette == pytest.approx(silhouette_score(X, CLASSES))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=30))
def test_the_adjusted_rand_index_is_scikit_learns(pairs):
    classes, labels = np.array(pairs).T
    assert adjusted_rand_index(classes, labels) == pytest.approx(
        adjusted_rand_score(classes, labels)
    )


def test_the_adjusted_rand_index_does_not_overflow():
    classes = np.arange(400_000) % 2
    labels = (classes ^ (np.arange(400_000) < 40_000)).astype(np.int32)
    assert adjusted_rand_index(classes, labels) == pytest.approx(0.64, abs=1e-4)
