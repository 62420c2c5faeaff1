"""Awkward rows and arguments for `qframe.run`, each made from a seed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

INITIALIZERS = ["auto", "qho", "s-kmeans", "data-mass", "pso-ga", "k-means++", "random"]
MEAN_CHAINS = ["kmeans"] * 3 + ["breathing", ["breathing", "kmeans"], ["kmedoids", "kmeans"]]
MEAN_CHAINS += ["kmedoids", ["kmeans", "kmedoids"], None]
MEDOID_CHAINS = ["kmedoids"] * 4 + [["kmedoids", "kmedoids"], None]
# In the units of the rows, which run from 1e-100 to 1e100.
LENGTHS = [1e-300, 1e-9, 0.05, 0.5, 3, 1e9, 1e300]
OPTIONS = {
    "qho": {
        "scale": LENGTHS,
        "sigma": LENGTHS,
        "walkers": [1, 7, 500],
        "refusals": [1, 100],
        "threshold": [0, 2, 1e300],
    },
    "s-kmeans": {"sigma": LENGTHS, "threshold": [0, *LENGTHS], "sample_size": [1, 10, 10**9]},
    "data-mass": {"sigma": LENGTHS, "shift": [False], "sample_size": [1, 10, 10**9]},
    "pso-ga": {
        "particles": [2, 5],
        "max_rounds": [1, 4],
        "patience": [1, 3],
        "inertia": [0, 1],
        "cognitive": [0, 4],
        "social": [0, 4],
        "reduction": [False],
        "spread": [0, 1e300],
        "static_rounds": [1, 50],
        "genetic": [False],
        "mutation": [0, 1],
    },
    "k-means++": {"trials": [1, 32]},
    "kmeans": {"max_iter": [1, 2, 2**31 - 1], "tol": [0, 1e-4, 1e300]},
    "kmedoids": {"max_iter": [1, 2], "kicks": [0, 3]},
}


@dataclass
class Case:
    """`X` is what `run` gets, and `values` is the same numbers as a plain array."""

    X: Any
    values: np.ndarray
    arguments: dict[str, Any]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def generate(rng):
    metric = pick(
        rng, ["euclidean"] * 4 + ["cosine"] * 2 + ["manhattan", "haversine", "precomputed"]
    )
    # One case in fifty is large enough to be sampled, and to be shared between threads.
    is_large = metric != "precomputed" and rng.random() < 0.02
    n = pick(rng, [2100, 6000] if is_large else [1, 2, 3, 5, 12, 12, 33, 33, 70, 200])
    if metric == "haversine":
        values = places(rng, n)
    elif metric == "precomputed":
        values = dissimilarities(rng, n)
    else:
        values = rows(rng, n, pick(rng, [1, 1, 2, 2, 3, 5, 17] + [70, 140] * (not is_large)))
    values = in_some_dtype(rng, values, metric)
    is_sparse = metric in ("euclidean", "cosine") and rng.random() < 0.15
    X = as_sparse(rng, values) if is_sparse else as_dense(rng, values)
    return Case(X, values, arguments(rng, values, metric, is_sparse, is_large))


def rows(rng, n, d):
    groups = rng.normal(size=(4, d))[rng.integers(4, size=n)]
    X = rng.normal(size=(n, d)) + pick(rng, [0, 8]) * groups
    twists = [
        lambda X: X,
        lambda X: X.round(),
        lambda X: X[rng.integers(min(n, 3), size=n)],
        lambda X: np.where(rng.random((n, 1)) < 0.9, X[0], X),
        lambda X: X + pick(rng, [1e4, 1e9]),
        lambda X: X * 10.0 ** rng.integers(-8, 8, d),
        lambda X: X * 10.0 ** rng.integers(-12, 12, (n, 1)),
        lambda X: X * (rng.random((n, d)) < 0.2),
        lambda X: X * np.where(np.arange(n) == n // 2, 1e6, 1)[:, None],
        lambda X: X[:, np.zeros(d, int)],
        lambda X: np.where(np.arange(d) == 0, 7, X),
    ]
    for _ in range(pick(rng, [1, 1, 2])):
        X = pick(rng, twists)(X)
    return X * pick(rng, [1] * 20 + [1e-100, 1e-25, 1e25, 1e100])


def places(rng, n):
    towns = [[0, 0], [90, 0], [-90, 30], [10, 180], [-10, -180], [48, 2], [-48, -178], [0, 360]]
    X = rng.choice(towns, 3)[rng.integers(3, size=n)]
    X = X + pick(rng, [0, 1e-9, 0.01, 3, 200]) * rng.normal(size=(n, 2))
    return np.clip(X, [-90, -360], [90, 360])


def dissimilarities(rng, n):
    points = rows(rng, n, 2)
    X = np.abs(points[:, None] - points).sum(axis=2)
    twists = [
        lambda: X,
        lambda: X**2 / (X.max() or 1),
        lambda: X * rng.uniform(0.5, 2, (n, n)),
        lambda: X * (rng.random((n, n)) < 0.8),
        lambda: rng.integers(3, size=(n, n)),
        lambda: X > 0,
    ]
    return pick(rng, twists)() * (1 - np.eye(n))


def in_some_dtype(rng, X, metric):
    dtypes = ["f8"] * 4 + ["f4"] * 3 + [">f8", "f2", "?"]
    with np.errstate(all="ignore"):
        X = X.astype(pick(rng, dtypes + ["i4", "i8", "u1"] * (metric in ("euclidean", "cosine"))))
    if X.dtype.kind == "f" and rng.random() < 0.02:
        X[rng.integers(len(X)), -1] = pick(rng, [np.nan, np.inf, -np.inf])
    return X


def as_dense(rng, X):
    def columns():
        plain = X.astype(np.float32 if X.dtype == "f2" else X.dtype.newbyteorder("="))
        return {f"c{index}": column for index, column in enumerate(plain.T.copy())}

    def misaligned():
        return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)

    layouts = [X.copy] * 3 + [misaligned, X.tolist, lambda: X.copy("F")]
    layouts += [lambda: X[::-1].copy()[::-1], lambda: X.repeat(2, axis=1)[:, ::2]]
    if X.shape[1] < 20 and rng.random() < 0.2:
        return pick(rng, [pd.DataFrame, pl.DataFrame, pa.table])(columns())
    return pick(rng, layouts)()


def as_sparse(rng, X):
    # SciPy has neither float16 nor big-endian values.
    matrix = sparse.csr_array(X.astype("f8") if X.dtype in ("f2", ">f8") else X)
    if rng.random() < 0.5:
        return pick(rng, [sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.coo_array])(
            matrix
        )
    row = np.repeat(np.arange(len(X)), np.diff(matrix.indptr))
    shuffled = np.lexsort((rng.random(matrix.nnz), row))
    matrix.data, matrix.indices = matrix.data[shuffled], matrix.indices[shuffled].astype(np.int64)
    matrix.indptr, matrix.has_sorted_indices = matrix.indptr.astype(np.int64), False
    matrix.has_canonical_format = False
    return matrix


def arguments(rng, values, metric, is_sparse, is_large):
    n, has_mean = len(values), metric in ("euclidean", "cosine")
    some = int(rng.integers(1, min(n, 12) + 1))
    weights = [None] * 3 + [rng.integers(0, 4, n), 10 ** rng.uniform(-9, 9, n), rng.random(n)]
    chosen = {
        "n_clusters": pick(rng, [None, None, None, some, some, some, 1, min(n, 40)]),
        "init": pick(rng, ["auto", "k-means++", "random"] if is_sparse else INITIALIZERS),
        "refine": pick(
            rng, ["kmeans", None] if is_sparse else MEAN_CHAINS if has_mean else MEDOID_CHAINS
        ),
        "metric": metric,
        "sample_weight": pick(rng, weights),
        "standardize": metric in ("euclidean", "cosine", "manhattan")
        and not is_sparse
        and rng.random() < 0.3,
        "effort": pick(rng, ["fast"] * 3 + ["balanced"] * 4 + ["best"] * (not is_large)),
        "random_state": int(rng.integers(1000)),
        "n_threads": 1,
    }
    if rng.random() < 0.12:
        chosen |= {"init": values[rng.integers(n, size=some)].astype(float), "n_clusters": None}
    elif chosen["n_clusters"] is None:
        chosen["max_clusters"] = pick(rng, [None, None, 1, 3])
    chain = chosen["refine"] if isinstance(chosen["refine"], list) else [chosen["refine"]]
    if isinstance(chosen["init"], str):
        chosen["init_options"] = options(rng, chosen["init"])
    chosen["refine_options"] = options(rng, pick(rng, chain))
    return chosen


def options(rng, method):
    share = pick(rng, [0, 0.4])
    offered = OPTIONS.get(method, {})
    return {name: pick(rng, values) for name, values in offered.items() if rng.random() < share}
