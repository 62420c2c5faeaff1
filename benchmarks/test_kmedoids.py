"""k-medoids beside FasterPAM and OneBatchPAM, and `transform` beside scikit-learn."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances

import qframe

# Data, how many of its rows, k. FasterPAM's matrix fits in memory for the first three.
SMALL = [("a3", None, 50), ("letter", None, 26), ("fashion", 10_000, 10)]
LARGE = [("birch1", None, 100), ("cover", None, 50)]


def race_medoids(race, X, k, peers):
    def loss(rows):
        return sum(cdist(part, X[rows]).min(axis=1).sum() for part in np.array_split(X, 20))

    return race(lambda: qframe.run(X, k, refine="kmedoids").medoid_indices, peers, score=loss)


@pytest.mark.parametrize(("name", "rows", "k"), SMALL, ids=[name for name, *_ in SMALL])
def test_fasterpam(race, dataset, tiny, name, rows, k):
    kmedoids = pytest.importorskip("kmedoids")
    X = dataset(name)[:rows]

    def fasterpam():
        # A float32 matrix is the faster one to make and to search.
        distances = pairwise_distances(X.astype(np.float32, copy=False))
        return kmedoids.fasterpam(distances, k, random_state=0).medoids

    losses = race_medoids(race, X, k, {"FasterPAM": fasterpam})
    assert losses["qframe"] <= losses["FasterPAM"] * (1.02 if tiny else 1.001)


@pytest.mark.parametrize(("name", "rows", "k"), LARGE, ids=[name for name, *_ in LARGE])
def test_onebatchpam(race, dataset, tiny, name, rows, k):
    onebatch = pytest.importorskip("onebatch")
    X = dataset(name)[:rows]
    peer = onebatch.OneBatchPAM(k, random_state=0)
    losses = race_medoids(race, X, k, {"OneBatchPAM": lambda: peer.fit(X).medoid_indices_})
    assert losses["qframe"] <= losses["OneBatchPAM"] * (1.02 if tiny else 1)


@pytest.mark.parametrize(
    ("name", "k", "metric"),
    [
        ("birch1", 100, "euclidean"),
        ("cover", 8, "euclidean"),
        ("letter", 26, "euclidean"),
        ("fashion", 10, "euclidean"),
        ("fashion", 100, "euclidean"),
        ("letter", 26, "cosine"),
        ("fashion", 100, "cosine"),
        ("letter", 26, "manhattan"),
        ("fashion", 10, "manhattan"),
    ],
)
def test_transform(race, dataset, name, k, metric):
    X = dataset(name)
    centers = qframe.run(X[:5000], k, init="k-means++", refine=None).centers.astype(X.dtype)
    ours = qframe.run(centers, init=centers, refine=None, metric=metric)
    peers = {"pairwise_distances": lambda: pairwise_distances(X, centers, metric=metric)}
    if metric == "euclidean":
        theirs = KMeans(k, init=centers, n_init=1, max_iter=1).fit(centers)
        peers["KMeans.transform"] = lambda: theirs.transform(X)
    means = race(lambda: ours.transform(X), peers, score=lambda table: table.mean(dtype=float))
    assert means["qframe"] == pytest.approx(means["pairwise_distances"], rel=1e-4)
