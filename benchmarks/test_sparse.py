"""Lloyd's algorithm on TF-IDF rows, from the same start as scikit-learn."""

import pytest
from sklearn.cluster import KMeans

import qframe
from benchmarks.text import topics


def test_sparse(race, tiny):
    n, d, k = (500, 2000, 5) if tiny else (100_000, 50_000, 100)
    X, _ = topics(n, d, k, seed=0)
    # After one step no row is equally far from all centres, where rounding would pick its label.
    start = qframe.run(X, init=X[:k], refine_options={"max_iter": 1}).centers
    options = {"tol": 0, "max_iter": 30}
    scores = race(
        lambda: qframe.run(X, init=start, refine_options=options).inertia,
        {"sklearn": lambda: KMeans(k, init=start, n_init=1, **options).fit(X).inertia_},
        score=float,
    )
    assert scores["qframe"] == pytest.approx(scores["sklearn"], rel=1e-4)
