"""Times qframe beside its peers, and prints, records or checks the ratios.

A case calls the `race` fixture with qframe's function and its peers'. With `--tiny`, cases cut
their inputs down (see the `tiny` and `dataset` fixtures) and nothing is timed.
"""

import json
import math
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import pytest

from benchmarks.datasets import load

RECORD = Path(__file__).with_name("ratios.json")
# `--check` fails a case whose ratio is this far below the recorded one.
MARGIN = 0.35
_TINY_ROWS = 600
_SECONDS_EACH = 0.6
_ROWS = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--tiny", action="store_true", help="run each case once on tiny inputs")
    parser.addoption("--record", action="store_true", help=f"store the ratios in {RECORD.name}")
    parser.addoption("--check", action="store_true", help="fail ratios that fell below the record")


def pytest_configure(config):
    config.stash[_ROWS] = {}


def _recorded():
    return json.loads(RECORD.read_text()) if RECORD.exists() else {}


@pytest.fixture
def tiny(request):
    """Whether this run only checks that the cases still work."""
    return request.config.getoption("--tiny")


@pytest.fixture
def dataset(tiny):
    """Loads the rows of a public data set: a few hundred of them under `--tiny`."""

    def rows(name):
        X, _ = load(name)
        return X[:: math.ceil(len(X) / _TINY_ROWS)].copy() if tiny else X

    return rows


def _once(function):
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def _rounds(seconds):
    """How many more runs to give a function that took `seconds`."""
    return min(200, max(int(_SECONDS_EACH / seconds), 2 if seconds < 1 else int(seconds < 5)))


def _rest():
    # OpenMP and BLAS threads spin for a while after their work, which would slow the next runner.
    time.sleep(0.25)


@pytest.fixture
def race(benchmark, request, tiny):
    """Call as `race(ours, peers, score=None, qualifies=None)`, with functions of no arguments.

    Each runner's time is the least of its runs. `peers` maps names to functions. `score` turns
    what a runner returns into a number to print, such as its SSE; a peer whose score `qualifies`
    rejects is shown but sets no ratio, unless all are rejected. Returns each runner's score (or
    else what it returned) by name, with ours under "qframe".
    """

    def run(ours, peers, score=None, qualifies=None):
        runners = {"qframe": ours, **peers}
        if tiny:
            benchmark.disabled = True
            values = {"qframe": benchmark(ours)} | {name: peer() for name, peer in peers.items()}
            return {name: score(value) if score else value for name, value in values.items()}
        seconds, scores = {}, {}
        for name, function in runners.items():
            _rest()
            first, value = _once(function)
            scores[name] = score(value) if score else value
            if name == "qframe":
                benchmark.pedantic(function, rounds=max(1, _rounds(first)))
                seconds[name] = min(first, benchmark.stats.stats.min)
            else:
                seconds[name] = min([first, *(_once(function)[0] for _ in range(_rounds(first)))])
        rivals = [name for name in peers if not qualifies or qualifies(scores[name])] or list(peers)
        row = {"seconds": {name: float(f"{value:.4g}") for name, value in seconds.items()}}
        if score:
            row["scores"] = {name: float(f"{value:.7g}") for name, value in scores.items()}
        if rivals:
            row["peer"] = min(rivals, key=seconds.get)
            row["ratio"] = round(seconds[row["peer"]] / seconds["qframe"], 2)
        case = request.node.name.removeprefix("test_")
        benchmark.extra_info.update(row)
        request.config.stash[_ROWS][case] = row
        if request.config.getoption("--check") and rivals:
            recorded = _recorded()[case]["ratio"]
            assert row["ratio"] >= (1 - MARGIN) * recorded, f"the recorded ratio is {recorded}"
        return scores

    return run


def pytest_terminal_summary(terminalreporter, config):
    rows = config.stash[_ROWS]
    if not rows:
        return
    terminalreporter.section("the fastest peer's time over qframe's")
    families = defaultdict(list)
    for case, row in rows.items():
        runners = (
            f"{name} {seconds * 1e3:.4g} ms"
            + (f" [{row['scores'][name]:.6g}]" if "scores" in row else "")
            for name, seconds in row["seconds"].items()
        )
        ratio = f"{row['ratio']:7.1f}x" if "ratio" in row else " " * 8
        terminalreporter.line(f"{case:36}{ratio}  {', '.join(runners)}")
        if "ratio" in row:
            families[case.partition("[")[0]].append(row["ratio"])
    for family, ratios in families.items():
        terminalreporter.line(
            f"{family}: geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x"
        )
    if config.getoption("--record"):
        cases = (
            f" {json.dumps(case)}: {json.dumps(row)}"
            for case, row in sorted((_recorded() | rows).items())
        )
        RECORD.write_text("{\n" + ",\n".join(cases) + "\n}\n")
