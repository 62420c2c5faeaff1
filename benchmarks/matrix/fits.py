"""Fits through each interface. Each is a context that yields `(ours, theirs)`.

`ours(init, refine)` and `theirs(peer)` do one fit. `theirs` is None where there is no peer.
"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import qframe
from benchmarks.matrix import peers


@contextlib.contextmanager
def run(X, k, metric):
    def ours(init, refine):
        qframe.run(X, k, init=init, refine=refine, metric=metric, progress=False)

    yield ours, lambda peer: peer(X, k, metric)


@contextlib.contextmanager
def estimator(X, k, metric):
    from qframe.sklearn import Clusterer, KMeans, KMedoids

    angles = peers.in_radians(X, metric)

    def ours(init, refine):
        if refine == "kmedoids":
            KMedoids(k, metric=metric, init=init, random_state=0).fit(angles)
        elif (refine, metric) == ("kmeans", "euclidean"):
            KMeans(k, init=init, n_init=1, random_state=0).fit(X)
        else:
            Clusterer(k, init=init, refine=refine, metric=metric, progress=False).fit(X)

    yield ours, lambda peer: peer(X, k, metric)


@contextlib.contextmanager
def command(X, k, metric):
    import polars as pl

    def python(*arguments):
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)

    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.csv"), Path(folder, "out.csv")
        pl.DataFrame(X, orient="row").write_csv(source)

        def ours(init, refine):
            method = ["-k", k, "--init", init, "--refine", refine, "--metric", metric]
            python("-m", "qframe", "run", source, *method, "--no-standardize", "-o", output)

        yield ours, lambda peer: python(peers.__file__, peer.__name__, metric, k, source, output)


@contextlib.contextmanager
def dask(X, k, metric):
    """Four blocks on the threaded scheduler. dask-ml has k-means alone, on the plain metric."""
    import dask.array as da
    from dask_ml.cluster import KMeans

    blocks = da.concatenate([da.from_array(part, -1) for part in np.array_split(X, 4)])

    def ours(init, refine):
        result = qframe.run(blocks, k, init=init, refine=refine, metric=metric, progress=False)
        result.labels.compute()

    def theirs(peer):
        model = KMeans(k, random_state=0, oversampling_factor=2 * k, init_max_iter=5)
        model.fit(blocks).labels_.compute()

    yield ours, theirs if metric == "euclidean" else None


INTERFACES = {interface.__name__: interface for interface in (run, estimator, command, dask)}
