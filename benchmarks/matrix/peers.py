"""What a user would run instead of each refiner. Each returns labels.

As a script, `peers.py PEER METRIC K IN OUT` labels a CSV file. A peer imports its own library, so
that the script's start-up is no slower than a user's would be.
"""

import sys

import numpy as np

# FasterPAM needs the whole distance matrix.
_MOST_MATRIX_ROWS = 20_000


def _directions(X, metric):
    from sklearn.preprocessing import normalize

    return normalize(X) if metric == "cosine" else X


def in_radians(X, metric):
    return np.radians(X) if metric == "haversine" else X


def sklearn_once(X, k, metric, n_init=1):
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=n_init, random_state=0).fit(_directions(X, metric)).labels_


def sklearn_ten_times(X, k, metric):
    return sklearn_once(X, k, metric, n_init=10)


def bkmeans(X, k, metric):
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=0).fit(_directions(X, metric)).labels_


def fasterpam(X, k, metric):
    import kmedoids

    if metric != "precomputed":
        from sklearn.metrics import pairwise_distances

        X = pairwise_distances(in_radians(X, metric).astype(np.float32), metric=metric)
    return kmedoids.fasterpam(X, k, random_state=0).labels


def onebatchpam(X, k, metric):
    from onebatch import OneBatchPAM

    # Its default batch of about 1,400 is slower, and on a million rows can take over 24 GB.
    X = in_radians(X, metric).astype(np.float32)
    return OneBatchPAM(k, distance=metric, batch_size=400, random_state=0).fit(X).predict(X)


def rival(init, refine, n_rows):
    """The peer of a pair. A swarm is many starts, so its peer gets ten."""
    if refine == "kmedoids":
        return fasterpam if n_rows <= _MOST_MATRIX_ROWS else onebatchpam
    if refine == "breathing":
        return bkmeans
    return sklearn_ten_times if init == "pso-ga" else sklearn_once


def _label_file(peer, metric, k, source, output):
    import pandas as pd

    table = pd.read_csv(source)
    table["cluster"] = globals()[peer](table.to_numpy(), int(k), metric)
    table.to_csv(output, index=False)


if __name__ == "__main__":
    _label_file(*sys.argv[1:])
