"""Prints the peer's time over qframe's for every initializer, refiner, metric and interface."""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.growth import INITIALIZERS
from benchmarks.matrix.fits import INTERFACES
from benchmarks.matrix.peers import rival
from benchmarks.matrix.rows import rows_for, table
from benchmarks.matrix.uses import uses
from benchmarks.measures import least_time
from benchmarks.publish import fill, markdown, milliseconds

PAGE = "performance-matrix.md"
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
_SAME_PEERS = {"estimator": "run"}
_PEER_TIMES = {}


def timed(function, *arguments):
    seconds = least_time(lambda: function(*arguments), 0.15)
    time.sleep(0.1)  # OpenMP's threads spin on for a moment.
    return seconds


def cell(ours, theirs):
    """Milliseconds, and the ratio to the peer: in bold if qframe loses."""
    if not theirs:
        return milliseconds(ours)
    ratio = f"{theirs / ours:.2g}" if theirs < 10 * ours else f"{theirs / ours:.0f}"
    return f"{milliseconds(ours)} ({f'**{ratio}**' if theirs < ours else ratio})"


def time_fits(name, n, metric, options):
    X = rows_for(metric, n, options.columns, options.k, options.seed)
    with INTERFACES[name](X, options.k, metric) as (ours, theirs):

        def peer_time(peer):
            case = (_SAME_PEERS.get(name, name), n, metric, peer)
            if case not in _PEER_TIMES:
                _PEER_TIMES[case] = timed(theirs, peer)
            return _PEER_TIMES[case]

        for refine in REFINERS[metric]:
            has_peer = theirs and (name != "dask" or refine == "kmeans")
            cells = [
                cell(timed(ours, init, refine), has_peer and peer_time(rival(init, refine, n)))
                for init in options.inits
            ]
            yield [f"{n:,}", metric, refine, *cells]


def fits_table(name, options):
    rows = [
        row
        for n in options.rows
        for metric in options.metrics
        if metric != "precomputed" or n <= _MOST_MATRIX_ROWS[name]
        for row in time_fits(name, n, metric, options)
    ]
    return markdown(["Rows", "Metric", "Refiner", *options.inits], *rows)


def uses_table(options):
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for n in options.rows:
            X = table(n, options.columns, options.k, options.seed)
            pairs = uses(X, options.k, Path(folder))
            columns.append({use: cell(*map(timed, pair)) for use, pair in pairs.items()})
    rows = [[f"`{use}`", *(column[use] for column in columns)] for use in columns[0]]
    return markdown(["Use", *(f"{n:,} rows" for n in options.rows)], *rows)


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
    parser.add_argument("--record", action="store_true", help=f"rewrite the tables in {PAGE}")
    options = parser.parse_args()
    for part in options.parts:
        text = uses_table(options) if part == "uses" else fits_table(part, options)
        print(f"{part}\n\n{text}", flush=True)
        if options.record:
            fill(PAGE, {part: text}.get)


main()
