"""How `auto` explains its choice. See test_finding_k.py for the choice itself."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import calinski_harabasz_score, silhouette_score

import qframe
from benchmarks.finding_k import PUBLIC, public
from benchmarks.generated import generate


@pytest.mark.parametrize(
    ("rows", "structure", "basis"),
    [
        (lambda: generate("plain", 0, n=2000, d=3, k=8).X, "clear", "valleys"),
        (lambda: generate("gaussian", 0, n=2000, d=3).X, "none", "valleys"),
        (lambda: generate("overlap", 4, n=240, d=2, k=4).X, "weak", "mixture"),
        (lambda: load_digits().data, "weak", "silhouette"),
    ],
)
def test_details_explain_the_choice(rows, structure, basis):
    result = qframe.run(rows())
    details = result.details["auto"]
    assert (details["structure"], details["basis"]) == (structure, basis)
    ranked = details["candidates"][np.argsort(-details["scores"])].tolist()
    assert ranked[:4] == [result.n_clusters, *details["runners_up"]]
    assert details["margin"] == np.diff(np.sort(details["scores"]))[-1] > 0
    assert {len(values) for values in details["evidence"].values()} == {len(ranked)}


def test_the_evidence_agrees_with_scikit_learn():
    X = generate("plain", 0, n=2000, d=8, k=6).X
    result = qframe.run(X)
    details = result.details["auto"]
    chosen = {
        name: values[details["scores"].argmax()] for name, values in details["evidence"].items()
    }
    assert chosen["silhouette"] == pytest.approx(silhouette_score(X, result.labels), abs=0.02)
    index = calinski_harabasz_score(X, result.labels)
    assert chosen["calinski_harabasz"] == pytest.approx(index, rel=0.02)


def test_an_outliers_centre_is_counted_and_reported():
    result = qframe.run(np.vstack([generate("plain", 0, n=900, d=2, k=3).X, [1e7, 0]]))
    details = result.details["auto"]
    assert details["outliers"] == 1
    assert details["candidates"][details["scores"].argmax()] == result.n_clusters == 4


@pytest.mark.parametrize("name", PUBLIC)
def test_k_is_stable_over_seeds_and_row_orders(name):
    X, k = public(name)
    shuffled = (np.random.default_rng(seed).permutation(X) for seed in range(20))
    found = [qframe.run(rows, random_state=seed).n_clusters for seed, rows in enumerate(shuffled)]
    assert found.count(k) >= 19


@pytest.mark.parametrize("name", ["s1", "s4", "a3", "unbalance", "d31"])
def test_the_error_is_as_low_as_with_k_given(name):
    X, k = public(name)
    assert qframe.run(X).inertia <= 1.001 * qframe.run(X, k).inertia
