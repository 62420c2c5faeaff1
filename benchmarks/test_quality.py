"""The exact silhouette."""

import pytest
from sklearn.metrics import silhouette_score

import qframe


@pytest.mark.parametrize(("name", "k"), [("a3", 50), ("letter", 26), ("fashion", 10)])
def test_silhouette(race, dataset, name, k):
    X = dataset(name)[: 2000 if name == "fashion" else 10_000]
    result = qframe.run(X, k)
    peers = {"sklearn": lambda: silhouette_score(X, result.labels)}
    scores = race(result.silhouette, peers, score=float)
    assert scores["qframe"] == pytest.approx(scores["sklearn"], abs=1e-4)
