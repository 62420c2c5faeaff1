"""Reruns the four papers' experiments, and prints qframe's figures beside theirs.

    python -m benchmarks.papers [qho] [s-kmeans] [data-mass] [pso-ga] [--seeds N]

The public data sets are read from the folder that `QFRAME_DATA` names. Nothing is timed.
"""

import argparse

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import qframe
from benchmarks.datasets import load

_UNTIL_SETTLED = {"tol": 0}


def accuracy(truth, labels):
    """The share of rows that the best matching of clusters to classes gets right.

    Rows of class -1 are noise, and are not counted.
    """
    counts = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(counts, (truth[truth >= 0], labels[truth >= 0]), 1)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()


def _misses(X, truth, centers):
    """Each class's mean, and the distance from it to the nearest centre."""
    means = np.array([X[truth == label].mean(axis=0) for label in range(truth.max() + 1)])
    return means, np.linalg.norm(means[:, None] - centers, axis=2).min(axis=1)


def center_error(X, truth, centers):
    """The mean of |found - true| / |true|, where the true centres are the class means."""
    means, misses = _misses(X, truth, centers)
    return np.mean(misses / np.linalg.norm(means, axis=1))


def _labelled(name):
    X, truth = load(name)
    return X, truth, int(truth.max()) + 1


def _runs(X, k, seeds, **arguments):
    return [qframe.run(X, k, random_state=seed, progress=False, **arguments) for seed in seeds]


def _mean_accuracy(truth, results):
    return f"{np.mean([accuracy(truth, result.labels) for result in results]):.2%}"


def _mean(results, attribute):
    return np.mean([getattr(result, attribute) for result in results])


def _ks(results):
    low, high = (pick(result.n_clusters for result in results) for pick in (min, max))
    return str(low) if low == high else f"{low} to {high}"


def _show(title, header, rows):
    table = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    print(f"{title}\n")
    for row in table:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def _gaussians(clusters, noise=0):
    """Clusters given as (x, y, standard deviation, rows), on uniform noise."""
    rng = np.random.default_rng(0)
    parts = [rng.normal((x, y), spread, (rows, 2)) for x, y, spread, rows in clusters]
    truth = np.repeat([*range(len(parts)), -1], [*map(len, parts), noise])
    return np.vstack([*parts, rng.uniform(0, 100, (noise, 2))]), truth


def qho(seeds):
    """The paper's generated sets are not published. These have their row and class counts."""
    sets = {
        "noise": _gaussians([(25, 30, 4, 3000), (45, 65, 4, 3000), (70, 35, 4, 3000)], 1000),
        "unequal sizes": _gaussians(
            [(35, 50, 9, 7000), (80, 75, 3, 1000), (80, 50, 2.5, 529), (80, 25, 2, 300)]
        ),
        "unequal densities": _gaussians([(30, 50, 10, 2175), (75, 42, 2, 2000), (75, 58, 3, 2000)]),
    } | {name: load(name) for name in ("iris", "haberman", "wilt")}

    def row(name, X, truth):
        k = int(truth.max()) + 1
        peaks = _runs(X, k, seeds, init="qho", refine=None)
        ours, random = (_runs(X, k, seeds, init=init) for init in ("qho", "random"))
        misses = (
            f"{np.mean([_misses(X, truth, result.centers)[1] for result in results]):.3g}"
            for results in (peaks, random)
        )
        found = _ks(_runs(X, None, seeds, init="qho", refine=None))
        return name, k, found, *misses, *(_mean_accuracy(truth, each) for each in (ours, random))

    _show(
        "qho. The paper: it finds k on the first three sets, and its centres are nearer the true\n"
        "ones than those of k-means from random starts. Its tables were not available.\n"
        "A miss is the mean distance from a class mean to the nearest centre, with k given.",
        ["Data", "k", "k found", "Miss", "Miss, random", "Accuracy", "Accuracy, random"],
        [row(name, *data) for name, data in sets.items()],
    )


def s_kmeans(seeds):
    def row(name):
        X, truth, k = _labelled(name)
        both = [
            _runs(X, k, seeds, init=init, refine_options=_UNTIL_SETTLED)
            for init in ("s-kmeans", "random")
        ]
        return (
            name,
            *(_mean_accuracy(truth, results) for results in both),
            *(f"{_mean(results, 'n_iter'):.1f}" for results in both),
            *(f"{_mean(results, 'inertia'):.6g}" for results in both),
        )

    measures = ("Accuracy", "Iterations", "SSE")
    _show(
        "s-kmeans, then kmeans. The paper, on the first four sets: higher accuracy than random\n"
        "starts, mostly in fewer iterations. Its charts were not available.",
        ["Data", *(measure + start for measure in measures for start in ("", ", random"))],
        [row(name) for name in ("iris", "wilt", "balance_scale", "tae", "s1", "s3", "a1", "a3")],
    )


def data_mass(seeds):
    def row(name, score, paper, paper_kmeans):
        X, truth, k = _labelled(name)
        ours, peaks = (
            _runs(X, None, seeds, init="data-mass", refine=None, init_options={"shift": shift})
            for shift in (True, False)
        )
        random = _runs(X, k, seeds, init="random")
        scores = (np.mean([score(X, truth, r) for r in each]) for each in (ours, peaks, random))
        shifted, unshifted, kmeans = (f"{value:.2%}" for value in scores)
        return name, k, _ks(ours), shifted, unshifted, f"{paper:.2f}%", kmeans, f"{paper_kmeans}%"

    def right(X, truth, result):
        return accuracy(truth, result.labels)

    def error(X, truth, result):
        return center_error(X, truth, result.centers)

    header = [
        "Data",
        "k",
        "k found",
        "qframe",
        "shift=False",
        "Paper",
        "k-means",
        "Paper's k-means",
    ]
    accuracies = {"a1": (96.00, 86.87), "a2": (96.91, 76.84), "a3": (97.49, 79.81)}
    errors = {"s1": (0.14, 0.37), "s2": (0.11, 0.53), "s3": (0.15, 0.98), "s4": (0.14, 1.39)}
    _show(
        "data-mass with no refiner and no parameters: accuracy.",
        header,
        [row(name, right, *paper) for name, paper in accuracies.items()],
    )
    _show(
        "data-mass: centre error, as the mean of |found - class mean| / |class mean|. The paper's\n"
        "formula and true centres were not available, so its figures may not be comparable.",
        header,
        [row(name, error, *paper) for name, paper in errors.items()],
    )


def pso_ga(seeds):
    variants = ({}, {"reduction": False}, {"reduction": False, "genetic": False})

    def row(name):
        X, _, k = _labelled(name)
        runs = [_runs(X, k, seeds, init="pso-ga", refine=None, init_options=o) for o in variants]
        sse = [_mean(results, "inertia") for results in runs]
        reduced, full = (sum(r.details["pso-ga"]["distances"] for r in each) for each in runs[:2])
        excess = (f"{other / sse[0] - 1:+.2%}" for other in sse[1:])
        return name, f"{sse[0]:.6g}", *excess, f"{reduced / full:.1%}"

    _show(
        "pso-ga with no refiner. The paper: reduction saves much of the work, and the genetic\n"
        "step makes up the quality that it costs. Its results were not available.\n"
        "The middle columns are relative to the SSE, and the last to the run without reduction.",
        ["Data", "SSE", "Without reduction", "Plain swarm", "Distances with reduction"],
        [row(name) for name in ("a2", "a3", "d31", "birch1", "birch2")],
    )


PAPERS = {"qho": qho, "s-kmeans": s_kmeans, "data-mass": data_mass, "pso-ga": pso_ga}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("papers", nargs="*", help=f"any of {', '.join(PAPERS)}; by default all")
    parser.add_argument("--seeds", type=int, default=10, help="runs to average (default: 10)")
    options = parser.parse_args(arguments)
    if options.seeds < 1 or not set(options.papers) <= set(PAPERS):
        parser.error(f"give at least one seed, and papers from {', '.join(PAPERS)}")
    try:
        for name in options.papers or PAPERS:
            PAPERS[name](range(options.seeds))
    except pytest.skip.Exception as missing:
        parser.exit(1, f"{missing}\n")


if __name__ == "__main__":
    main()
