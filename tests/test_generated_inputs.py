"""Drives `run` with generated inputs, and checks its guarantees on every one.

`QFRAME_FUZZ_CASES` raises the number of cases.
"""

import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qframe

CASES = int(os.environ.get("QFRAME_FUZZ_CASES", "1000"))
BATCHES = 10
INITIALIZERS = ["auto", "qho", "s-kmeans", "data-mass", "pso-ga", "k-means++", "random"]
REFINERS = ["kmeans", "kmeans", "breathing", "kmedoids", ["kmeans", "kmedoids"], None]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def generate_rows(rng):
    n, d = pick(rng, [1, 2, 3, 5, 12, 33, 70, 200]), pick(rng, [1, 1, 2, 2, 3, 5, 17, 70])
    X = (
        rng.normal(size=(n, d))
        + pick(rng, [0, 8]) * rng.normal(size=(4, d))[rng.integers(4, size=n)]
    )
    twists = [
        lambda: X,
        lambda: X.round(),
        lambda: X[rng.integers(min(n, 3), size=n)],
        lambda: X + pick(rng, [1e4, 1e9]),
        lambda: X * pick(rng, [1e-100, 1e-25, 1e25, 1e100]),
        lambda: X * 10.0 ** rng.integers(-8, 8, d),
        lambda: X * 10.0 ** rng.integers(-12, 12, (n, 1)),
        lambda: X * (rng.random((n, d)) < 0.2),
        lambda: X[:, np.zeros(d, int)],
    ]
    X = pick(rng, twists)()
    with np.errstate(all="ignore"):
        X = X.astype(pick(rng, ["f8", "f8", "f4", "f4", ">f8", "f2", "i4", "u1", "?"]))
    return pick(rng, [X, np.asfortranarray(X), X[::-1], X.repeat(2, axis=1)[:, ::2]])


def generate_options(rng, n):
    options = {
        "n_clusters": pick(rng, [None, None, 1, n, int(rng.integers(1, min(n, 12) + 1))]),
        "init": pick(rng, INITIALIZERS),
        "refine": pick(rng, REFINERS),
        "metric": pick(rng, ["euclidean", "euclidean", "cosine"]),
        "standardize": pick(rng, [False, False, True]),
        "effort": pick(rng, ["fast", "balanced", "balanced", "best"]),
        "sample_weight": pick(
            rng, [None, None, rng.integers(0, 4, n), 10 ** rng.uniform(-9, 9, n)]
        ),
        "random_state": int(rng.integers(1000)),
    }
    if options["n_clusters"] is None:
        options["max_clusters"] = pick(rng, [None, 1, 3])
    if options["refine"] == "kmedoids":
        options["metric"] = pick(rng, ["euclidean", "cosine", "manhattan"])
    return options


def check(seed):
    rng = np.random.default_rng(seed)
    X = generate_rows(rng)
    options = generate_options(rng, len(X))
    weights = np.ones(len(X)) if options["sample_weight"] is None else options["sample_weight"]
    refusable = not np.isfinite(X).all() or not weights.any()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = qframe.run(X, **options)
        except qframe.PluginError:
            raise
        except ValueError as error:
            if refusable or (options["metric"] == "cosine" and "no direction" in str(error)):
                return
            raise
    assert not refusable
    assert all(warning.category is qframe.ClusteringWarning for warning in caught), caught[0]
    assert np.isfinite(result.centers).all()
    assert_array_equal(result.labels, result.predict(X))
    sizes = np.bincount(result.labels, weights, result.n_clusters)
    assert_allclose(result.sizes, sizes)
    assert sizes.all()
    assert (np.diff(result.sizes) <= 0).all()
    assert result.n_clusters <= (options.get("max_clusters") or len(X))
    assert options["n_clusters"] in (None, result.n_clusters) or caught

    own = result.transform(X)[np.arange(len(X)), result.labels]
    if result.medoid_indices is None:
        own = 2 * own if options["metric"] == "cosine" else own**2
    else:
        assert len(set(result.medoid_indices)) == result.n_clusters
    assert result.inertia == pytest.approx(weights @ own, rel=1e-6, abs=1e-20 * weights.sum())


@pytest.mark.parametrize("batch", range(BATCHES))
def test_the_guarantees_hold_on_generated_inputs(batch):
    for seed in range(batch, CASES, BATCHES):
        try:
            check(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
