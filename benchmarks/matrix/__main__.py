"""Prints the peer's time over qframe's for every initializer, refiner, metric and interface."""

import argparse
import functools
import tempfile
import time
from pathlib import Path

from benchmarks.matrix.fits import INTERFACES
from benchmarks.matrix.peers import rival
from benchmarks.matrix.rows import rows_for, table
from benchmarks.matrix.uses import uses
from benchmarks.measures import least_time

INITIALIZERS = ("auto", "qho", "s-kmeans", "data-mass", "pso-ga", "k-means++", "random")
_MEANS = ("kmeans", "breathing", "kmedoids")
REFINERS = {
    "euclidean": _MEANS,
    "cosine": _MEANS,
    "manhattan": ("kmedoids",),
    "haversine": ("kmedoids",),
    "precomputed": ("kmedoids",),
}
# A matrix has as many columns as rows: 400 MB at this size, or a gigabyte of text.
_MOST_MATRIX_ROWS = {"run": 10_000, "estimator": 10_000, "command": 100, "dask": 0}


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def timed(function, *arguments):
    seconds = least_time(lambda: function(*arguments), 0.15)
    time.sleep(0.03)  # OpenMP's threads spin on for a moment.
    return seconds


def cell(ours, theirs):
    return f"{ours * 1e3:,.3g} ms".replace("e+0", "e") + (
        f" ({theirs / ours:.1f}x)" if theirs else ""
    )


def time_fits(name, n, metric, options):
    X = rows_for(metric, n, options.columns, options.k, options.seed)
    with INTERFACES[name](X, options.k, metric) as (ours, theirs):
        peer_time = functools.cache(lambda peer: timed(theirs, peer))
        for refine in REFINERS[metric]:
            has_peer = theirs and (name != "dask" or refine == "kmeans")
            cells = [
                cell(timed(ours, init, refine), has_peer and peer_time(rival(init, refine, n)))
                for init in options.inits
            ]
            line(name, f"{n:,}", metric, refine, *cells)


def time_uses(options):
    line("Use", *(f"{n:,} rows" for n in options.rows))
    with tempfile.TemporaryDirectory() as folder:
        columns = []
        for n in options.rows:
            pairs = uses(
                table(n, options.columns, options.k, options.seed), options.k, Path(folder)
            )
            columns.append({use: cell(*map(timed, pair)) for use, pair in pairs.items()})
    for use in columns[0]:
        line(use, *(column[use] for column in columns))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*INTERFACES, "uses"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 10_000, 1_000_000])
    parser.add_argument("--metrics", nargs="+", choices=REFINERS, default=list(REFINERS))
    parser.add_argument("--inits", nargs="+", default=INITIALIZERS)
    parser.add_argument("--columns", type=int, default=10)
    parser.add_argument("-k", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    line("Interface", "Rows", "Metric", "Refiner", *options.inits)
    for name in filter(INTERFACES.__contains__, options.parts):
        for n in options.rows:
            for metric in options.metrics:
                if metric != "precomputed" or n <= _MOST_MATRIX_ROWS[name]:
                    time_fits(name, n, metric, options)
    if "uses" in options.parts:
        time_uses(options)


main()
