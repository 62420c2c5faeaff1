"""Counts the sets on which qframe and four common methods find the right number of clusters.

Run `python -m benchmarks.finding_k`. The peers take many minutes; `--methods` leaves them out.
"""

import argparse
from collections import Counter

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import calinski_harabasz_score, silhouette_score
from sklearn.mixture import GaussianMixture

import qframe
from benchmarks.datasets import load
from benchmarks.generated import KINDS, generate

PUBLIC = (
    *("a1", "a2", "a3", "s1", "s2", "s3", "s4", "unbalance", "d31", "r15", "hepta", "tetra"),
    *("engytime", "twodiamonds", "g2mg_2_30", "g2mg_16_30", "g2mg_128_30", "mk1", "x1", "z2"),
)


def public(name):
    """The rows of a public set, and the number of clusters that its authors gave it."""
    X, labels = load(name)
    return X, len(np.unique(labels))


def sweep_limit(true_k):
    """The sweeps are told this much about the answer."""
    return 60 if true_k > 20 else 30


def _sweep(X, limit, score):
    def scored(k):
        return score(KMeans(k, n_init=3, random_state=0).fit_predict(X))

    return max(range(2, limit + 1), key=scored)


def silhouette_sweep(X, limit):
    size = min(len(X), 2000)
    return _sweep(X, limit, lambda y: silhouette_score(X, y, sample_size=size, random_state=0))


def calinski_harabasz_sweep(X, limit):
    return _sweep(X, limit, lambda labels: calinski_harabasz_score(X, labels))


def mixture_sweep(X, limit):
    """The least BIC over full and spherical covariances, from one component up."""
    models = (
        GaussianMixture(k, covariance_type=covariance, random_state=0)
        for k in range(1, limit + 1)
        for covariance in ("full", "spherical")
    )
    return min(models, key=lambda model: model.fit(X).bic(X)).n_components


def hdbscan(X, limit):
    """Data that is all noise counts as one cluster."""
    labels = HDBSCAN(min_cluster_size=max(15, len(X) // 200), copy=True).fit_predict(X)
    return max(1, labels.max() + 1)


METHODS = {
    "auto": lambda X, limit: qframe.run(X, progress=False).n_clusters,
    "qho": lambda X, limit: qframe.run(X, init="qho", progress=False).n_clusters,
    "silhouette": silhouette_sweep,
    "calinski-harabasz": calinski_harabasz_sweep,
    "mixture": mixture_sweep,
    "hdbscan": hdbscan,
}


def _sets(seeds, most_rows):
    for name in PUBLIC:
        yield "public", *public(name)
    for kind in KINDS:
        for seed in seeds:
            generated = generate(kind, seed, most_rows=most_rows)
            yield kind, generated.X, generated.k


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--sets", type=int, default=3, help="generated sets of each kind")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--most-rows", type=int, default=5000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.sets)
    columns = {"public": len(PUBLIC)} | dict.fromkeys(KINDS, options.sets)
    columns["generated"] = options.sets * len(KINDS)
    print("| Method |", " | ".join(f"{name}, of {count}" for name, count in columns.items()), "|")
    print("|---" * (len(columns) + 1) + "|")
    for method in options.methods:
        right = Counter()
        for kind, X, k in _sets(seeds, options.most_rows):
            right[kind] += METHODS[method](X, sweep_limit(k)) == k
        right["generated"] = sum(right[kind] for kind in KINDS)
        print(f"| {method} |", " | ".join(str(right[name]) for name in columns), "|", flush=True)


if __name__ == "__main__":
    main()
