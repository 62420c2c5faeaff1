"""Generated data sets whose number of clusters is known."""

from typing import NamedTuple

import numpy as np

KINDS = ("plain", "sizes", "axes", "tails", "noise", "rounded", "overlap", "gaussian", "box")


class Generated(NamedTuple):
    X: np.ndarray
    labels: np.ndarray  # -1 for noise
    centers: np.ndarray

    @property
    def k(self):
        return len(self.centers)


def _log_uniform(rng, low, high):
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def _centers(rng, k, d, closest):
    """Random centres whose closest pair is `closest` apart, and whose others are not far off."""
    side, centers = k ** (1 / d), np.zeros((0, d))
    while len(centers) < k:
        candidate = rng.uniform(0, side, d)
        if (np.linalg.norm(centers - candidate, axis=1) >= 1).all():
            centers = np.vstack([centers, candidate])
        else:
            side *= 1.003
    gaps = np.linalg.norm(centers[:, None] - centers, axis=2)
    return centers * closest / gaps[np.triu_indices(k, 1)].min()


def _stretch(rng, d):
    """A random rotation of axes from 1.5 down to 0.3 long."""
    return np.geomspace(1.5, 0.3, d)[:, None] * np.linalg.qr(rng.normal(size=(d, d)))[0]


def generate(kind, seed, *, n=None, d=None, k=None, most_rows=100_000):
    """One set of a kind in `KINDS`. What is not given is drawn from the seed.

    There are 2 to 128 columns, 2 to 50 clusters and 100 to `most_rows` rows. Clusters have a
    standard deviation of about 1, and the closest two are 5 to 8 apart (3 to 4 for "overlap").
    """
    rng = np.random.default_rng([KINDS.index(kind), seed])
    d = d or int(rng.choice([2, 2, 3, 5, 8, 16] + ([] if kind == "overlap" else [32, 64, 128])))
    if kind in ("gaussian", "box"):
        n = n or _log_uniform(rng, 100, most_rows)
        X = rng.normal(size=(n, d)) if kind == "gaussian" else rng.uniform(-2, 2, (n, d))
        if rng.random() < 0.5:
            X = X @ _stretch(rng, d) if kind == "gaussian" else X * rng.uniform(0.3, 1.5, d)
        return Generated(X, np.zeros(n, int), np.zeros((1, d)))

    if kind == "overlap":
        k = k or int(rng.integers(2, 7))
        n, closest = n or k * _log_uniform(rng, 50, 250), rng.uniform(3, 4)
    else:
        k = k or _log_uniform(rng, 2, 50)
        fewest = k * max(50, d) * (4 if kind == "sizes" else 1)
        n, closest = n or _log_uniform(rng, fewest, max(fewest, most_rows)), rng.uniform(5, 8)
    centers = _centers(rng, k, d, closest)
    shares = np.geomspace(1, 20, k) if kind == "sizes" else np.ones(k)
    if kind == "overlap" and seed % 2:
        shares = rng.uniform(50, 250, k)
    labels = rng.choice(k, n, p=shares / shares.sum())
    X = rng.normal(size=(n, d))
    if kind == "axes":
        for cluster in range(k):
            X[labels == cluster] @= _stretch(rng, d)
    if kind == "tails":
        freedom = rng.integers(3, 6)
        X /= np.sqrt(rng.chisquare(freedom, (n, rng.choice([1, d]))) / freedom)
    X += centers[labels]
    if kind == "noise":
        X[: n // 20] = rng.uniform(X.min(axis=0), X.max(axis=0), (n // 20, d))
        labels[: n // 20] = -1
    if kind == "rounded":
        step = rng.choice([0.5, 1.0, 1.5])
        X = np.round(X / step) * step
    return Generated(X, labels, centers)
