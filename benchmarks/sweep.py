"""Looks for cliffs: Lloyd's algorithm against scikit-learn over a grid of shapes.

Run `python -m benchmarks.sweep`. It prints the cells from the worst ratio up.
"""

import argparse
import itertools
import time
import warnings
from statistics import geometric_mean

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

import qframe
from benchmarks.measures import least_time

DIMS = (1, 2, 3, 5, 8, 16, 33, 64, 128, 768)
CLUSTERS = (2, 10, 100, 1000)
ROWS = (100, 10_000, 1_000_000)


def generate(n, d, k, dtype, clustered):
    rng = np.random.default_rng([n, d, k])
    if not clustered:
        return rng.random((n, d), dtype)
    centers = rng.uniform(0, 6 * k ** (1 / d), (k, d)).astype(dtype)
    return centers[rng.integers(k, size=n)] + rng.standard_normal((n, d), dtype)


def ratio(X, k, max_iter):
    options = {"tol": 0, "max_iter": max_iter}
    ours = least_time(lambda: qframe.run(X, init=X[:k], refine_options=options))
    theirs = least_time(lambda: KMeans(k, init=X[:k], n_init=1, **options).fit(X))
    time.sleep(0.03)  # OpenMP's threads spin on for a moment.
    return theirs / ours, ours


def cells(most_work):
    for n, d, k, max_iter in itertools.product(ROWS, DIMS, CLUSTERS, (3, 300)):
        # Rows are dropped tenfold until scikit-learn would take a second or so.
        while n * (k + 30) * (d + 30) * min(max_iter, 100) > most_work:
            n //= 10
        if k < n:
            yield n, d, k, max_iter


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-work", type=float, default=4e10, help="limits the size of a cell")
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = []
    for n, d, k, max_iter in sorted(set(cells(parser.parse_args().most_work))):
        for dtype, clustered in itertools.product((np.float32, np.float64), (True, False)):
            kind = f"{dtype.__name__} {'clustered' if clustered else 'uniform'}"
            gain, seconds = ratio(generate(n, d, k, dtype, clustered), k, max_iter)
            results.append(
                (gain, f"n={n} d={d} k={k} max_iter={max_iter} {kind}: {seconds * 1e3:.3g} ms")
            )
    for gain, cell in sorted(results):
        print(f"{gain:7.2f}x  {cell}")
    print(f"{len(results)} cells, geometric mean {geometric_mean(g for g, _ in results):.1f}x")


if __name__ == "__main__":
    main()
