"""Dask arrays on two worker processes: against dask-ml, and past the workers' memory."""

import contextlib
import math

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import qframe
from benchmarks.measures import sse

WORKERS, WORKER_BYTES = 2, 512 << 20
COLUMNS, CLUSTERS, BLOCK_ROWS = 32, 20, 250_000


@contextlib.contextmanager
def workers(memory_limit):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Even without a dashboard, the scheduler serves a few pages over HTTP.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=WORKERS, memory_limit=memory_limit, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def blobs(n_blocks, block_rows):
    """Lazy float32 Gaussian clusters, with a variance of 1 in each column."""
    middles = 2 * np.random.default_rng(0).standard_normal((CLUSTERS, COLUMNS), np.float32)

    def block(block_id=None):
        rng = np.random.default_rng([1, block_id[0]])
        rows = rng.standard_normal((block_rows, COLUMNS), np.float32)
        rows += middles[rng.integers(CLUSTERS, size=block_rows)]
        return rows

    return da.map_blocks(block, chunks=((block_rows,) * n_blocks, (COLUMNS,)), meta=middles[:0])


def test_past_memory(race, tiny, tmp_path):
    n_blocks = math.ceil(3 * WORKERS * WORKER_BYTES / (BLOCK_ROWS * COLUMNS * 4))
    made = blobs(8, 2000) if tiny else blobs(n_blocks, BLOCK_ROWS)
    with workers(memory_limit=WORKER_BYTES) as client:
        names = set(client.nthreads())
        da.to_npy_stack(tmp_path, made)
        X = da.from_npy_stack(tmp_path, mmap_mode=None)
        result = race(lambda: qframe.run(X), {})["qframe"]
        sizes = da.bincount(result.labels, minlength=result.n_clusters).compute()
        assert set(client.nthreads()) == names, "a worker ran out of memory and was replaced"
    for file in tmp_path.iterdir():
        file.unlink()
    assert result.n_clusters == CLUSTERS
    assert result.inertia == pytest.approx(X.size, rel=0.01)
    np.testing.assert_array_equal(sizes, result.sizes)


@pytest.fixture(scope="module")
def client():
    with workers(memory_limit=None) as client:
        yield client


@pytest.mark.parametrize(("name", "k"), [("blobs", CLUSTERS), ("cover", 8), ("birch1", 100)])
def test_dask(race, dataset, tiny, client, name, k):
    from dask_ml.cluster import KMeans

    rows = blobs(8, 75 if tiny else BLOCK_ROWS).compute() if name == "blobs" else dataset(name)
    k, limits = (4, {"max_iter": 1, "init_max_iter": 1}) if tiny else (k, {})
    parts = np.array_split(rows, WORKERS if tiny else 4 * WORKERS)
    blocks = [da.from_delayed(client.scatter(part), part.shape, part.dtype) for part in parts]
    X = da.concatenate(blocks).persist()

    def dask_ml(**settings):
        return lambda: KMeans(k, random_state=0, **settings | limits).fit(X).cluster_centers_

    def ours():
        result = qframe.run(X, k)
        result.labels.max().compute()
        return result.centers

    peers = {
        "dask-ml": dask_ml(),
        "dask-ml, 5 wide rounds": dask_ml(oversampling_factor=2 * k, init_max_iter=5),
    }
    scores = race(ours, peers, score=lambda centers: sse(rows, centers))
    assert tiny or scores["qframe"] <= min(scores.values()) * (1 + 1e-4)


@pytest.mark.parametrize(
    ("name", "k", "refine"),
    [
        ("birch1", None, "kmeans"),
        ("birch2", None, "kmeans"),
        ("cover", 8, "kmeans"),
        ("cover", 50, "kmeans"),
        ("skin", 64, "kmeans"),
        ("birch1", 100, "kmedoids"),
        ("cover", 50, "kmedoids"),
    ],
)
def test_agreement(dataset, tiny, name, k, refine):
    """Prints how eight blocks compare with the same rows in memory, over three seeds."""
    rows, counts, ratios, passes = dataset(name), [], [], []
    X = da.from_array(rows, (math.ceil(len(rows) / 8), -1))
    for seed in range(1 if tiny else 3):
        expected = qframe.run(rows, k, refine=refine, random_state=seed)
        with dask.config.set(scheduler="sync"):
            result = qframe.run(X, k, refine=refine, random_state=seed)
        assert tiny or result.inertia <= 1.01 * expected.inertia
        counts.append((result.n_clusters, expected.n_clusters))
        ratios.append(f"{result.inertia / expected.inertia - 1:+.3%}")
        passes.append(result.details["dask"]["passes"])
    print(f"\n{name}, {refine}: k {counts}, inertia {ratios}, passes {passes}")
