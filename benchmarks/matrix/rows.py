"""Rows like those of a business table: skewed, correlated clusters of unequal size and spread."""

import numpy as np
from sklearn.metrics import pairwise_distances


def table(n, d, k, seed):
    rng = np.random.default_rng([seed, d, k])
    middles = rng.normal(0, 2.5 * k ** (1 / d), (k, d))
    shapes = rng.normal(size=(k, d, d)) * rng.uniform(0.5, 1.5, (k, 1, 1)) / np.sqrt(d)
    labels = rng.choice(k, n, p=rng.dirichlet(np.full(k, 3.0)))
    X = rng.gamma(4, 0.5, (n, d)) - 2
    for label in range(k):
        X[labels == label] = X[labels == label] @ shapes[label] + middles[label]
    return X.round(4)


def rows_for(metric, n, d, k, seed):
    if metric == "haversine":
        plane = table(n, 2, k, seed)
        return ([48, 10] + 12 * plane / np.abs(plane).max()).round(5)
    X = table(n, d, k, seed)
    return pairwise_distances(X).astype(np.float32) if metric == "precomputed" else X
