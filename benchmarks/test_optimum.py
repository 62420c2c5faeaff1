"""`qframe.run(X, k)` at each effort, against libraries that aim at the same error."""

import numpy as np
import pytest
from sklearn.cluster import KMeans

import qframe
from benchmarks.datasets import BEST_KNOWN
from benchmarks.measures import sse

each_set = pytest.mark.parametrize(("name", "k"), BEST_KNOWN)


def with_bkmeans(X, k):
    bkmeans = pytest.importorskip("bkmeans")
    return lambda: bkmeans.BKMeans(n_clusters=k, random_state=0).fit(X).cluster_centers_


@each_set
def test_optimum(race, dataset, tiny, name, k):
    X, k = dataset(name), 5 if tiny else k
    peers = {"bkmeans": with_bkmeans(X, k)}
    race(lambda: qframe.run(X, k).centers, peers, score=lambda centers: sse(X, centers))


@each_set
def test_default_fit(race, dataset, tiny, name, k):
    X, k = dataset(name), 5 if tiny else k
    peers = {"sklearn": lambda: KMeans(k, random_state=0).fit(X).cluster_centers_}
    race(lambda: qframe.run(X, k).centers, peers, score=lambda centers: sse(X, centers))


@pytest.mark.parametrize(("name", "k"), [("letter", 200), ("skin", 64)])
def test_best(race, dataset, tiny, name, k):
    X, k = dataset(name), 5 if tiny else k
    peers = {"bkmeans": with_bkmeans(X, k)}
    race(lambda: qframe.run(X, k, effort="best").centers, peers, lambda centers: sse(X, centers))


@pytest.mark.parametrize(
    ("name", "k", "goal"),
    [("glosses", 1024, 57_500), ("fashion", 100, 7.94e10)],
    ids=["glosses-1024", "fashion-100"],
)
def test_fast(race, dataset, tiny, name, k, goal):
    """Quantizer training: the time to reach an SSE, the final labels included."""
    faiss, rabitqlib, superkmeans = map(pytest.importorskip, ["faiss", "rabitqlib", "superkmeans"])
    X, k = dataset(name), 40 if tiny else k
    d = X.shape[1]

    def with_superkmeans():
        model = superkmeans.SuperKMeans(
            k, d, hierarchical=False, iters=25, sampling_fraction=1.0, max_points_per_cluster=len(X)
        )
        centers = model.train(X)
        model.assign_training_points(X, centers)
        return centers

    def trained(kind, **options):
        def train():
            model = kind(d, k, niter=25, min_points_per_centroid=1, **options)
            model.train(X)
            return np.array(model.centroids)

        return train

    peers = {
        "superkmeans": with_superkmeans,
        "rabitqlib flat": trained(rabitqlib.RaBitQKMeans),
        "rabitqlib graph": trained(rabitqlib.QGKMeans),
        "faiss": trained(faiss.Kmeans, max_points_per_centroid=len(X)),
    }
    scores = race(
        lambda: qframe.run(X, k, effort="fast").centers,
        peers,
        score=lambda centers: sse(X, centers),
        qualifies=lambda error: error <= goal,
    )
    assert scores["qframe"] <= goal
