"""Exact Lloyd from the same start, k-means++ seeding, and prediction."""

import importlib.util

import numpy as np
import pytest
from sklearn.cluster import KMeans, kmeans_plusplus

import qframe
from benchmarks.measures import sse

# Data, k, the cap on iterations.
WORKLOADS = [
    ("iris", 3, 300),
    ("a3", 50, 300),
    ("birch1", 100, 300),
    ("skin", 64, 300),
    ("cover", 8, 300),
    ("cover", 50, 300),
    ("letter", 26, 300),
    ("fashion", 10, 300),
    ("fashion", 100, 300),
    ("glosses", 1024, 25),
]
each_workload = pytest.mark.parametrize(
    ("name", "k", "max_iter"), WORKLOADS, ids=[f"{name}-{k}" for name, k, _ in WORKLOADS]
)


@pytest.fixture
def start(request, tiny):
    """scikit-learn's k-means++ start, kept between runs because it can take minutes."""

    def centers(name, X, k):
        key = f"qframe/start/{name}-{len(X)}-{k}"
        rows = request.config.cache.get(key, None)
        if rows is None:
            rows = kmeans_plusplus(X, min(k, 12) if tiny else k, random_state=0)[1].tolist()
            request.config.cache.set(key, rows)
        return X[rows]

    return centers


def lloyd_peers(X, start, max_iter, n_iter):
    """The installed peers. Each returns its centres, and labels the rows as `run` does."""
    k, d = start.shape
    settings = {"init": start, "n_init": 1, "tol": 0, "max_iter": max_iter}
    peers = {
        "sklearn": lambda: KMeans(k, **settings).fit(X).cluster_centers_,
        "sklearn elkan": lambda: KMeans(k, algorithm="elkan", **settings).fit(X).cluster_centers_,
    }
    if importlib.util.find_spec("sklearnex"):
        from sklearnex.cluster import KMeans as IntelKMeans

        peers["intelex"] = lambda: IntelKMeans(k, **settings).fit(X).cluster_centers_
    if importlib.util.find_spec("faiss"):
        import faiss

        narrow, narrow_start = X.astype(np.float32), start.astype(np.float32)

        def with_faiss():
            model = faiss.Kmeans(
                d, k, niter=n_iter, min_points_per_centroid=1, max_points_per_centroid=len(X)
            )
            model.train(narrow, init_centroids=narrow_start)
            model.assign(narrow)
            return model.centroids

        peers["faiss"] = with_faiss
    if importlib.util.find_spec("mlpack"):
        import mlpack

        wide = X.astype(np.float64)

        def with_mlpack(algorithm):
            options = {"algorithm": algorithm, "max_iterations": max_iter, "labels_only": True}

            def fit():
                # It writes its result into the start, so each run needs a copy that outlives it.
                first = start.astype(float)
                found = mlpack.kmeans(clusters=k, input_=wide, initial_centroids=first, **options)
                return found["centroid"].copy()

            return fit

        # Its trees win in few dimensions and its bounds in many.
        for algorithm in ["pelleg-moore", "hamerly"] if d <= 16 else ["elkan"]:
            peers[f"mlpack {algorithm}"] = with_mlpack(algorithm)
    return peers


@each_workload
def test_lloyd(race, dataset, start, name, k, max_iter):
    X = dataset(name)
    centers = start(name, X, k)

    def ours():
        return qframe.run(X, init=centers, refine_options={"tol": 0, "max_iter": max_iter})

    peers = lloyd_peers(X, centers, max_iter, ours().n_iter)
    scores = race(lambda: ours().centers, peers, score=lambda centers: sse(X, centers))
    if len(X) > 1000:  # One tie decides where a handful of rows ends up.
        assert scores["qframe"] == pytest.approx(scores["sklearn"], rel=1e-4)


@each_workload
def test_seeding(race, dataset, tiny, name, k, max_iter):
    X, k = dataset(name), min(k, 12) if tiny else k
    race(
        lambda: qframe.run(X, k, init="k-means++", refine=None).centers,
        {"sklearn": lambda: kmeans_plusplus(X, k, random_state=0)[0]},
        score=lambda centers: sse(X, centers),
    )


@each_workload
@pytest.mark.parametrize("rows", ["all", "one"])
def test_predict(race, dataset, start, rows, name, k, max_iter):
    X = dataset(name)
    centers = start(name, X, k)
    theirs = KMeans(len(centers), init=centers, n_init=1, max_iter=1).fit(X)
    ours = qframe.run(X, init=theirs.cluster_centers_, refine=None)
    new = X if rows == "all" else X[:1]
    labels = race(lambda: ours.predict(new), {"sklearn": lambda: theirs.predict(new)})
    assert np.mean(labels["qframe"] == labels["sklearn"]) > 0.99
