"""From the options that subcommands share to the arguments of the code behind them."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from qframe._contract import MEAN_METRICS
from qframe.cli.features import Choice
from qframe.cli.layout import Hints
from qframe.cli.reading import Format


def hints(options: Namespace) -> Hints:
    return Hints(options.separator, options.header, options.skip, options.encoding)


def choice(options: Namespace) -> Choice:
    places = options.metric == "haversine"
    if options.log and options.metric in ("haversine", "precomputed"):
        raise ValueError(f"--log has no meaning under --metric {options.metric}; drop one of them")
    return Choice(
        options.columns, options.exclude, options.decimal, options.log, options.weights, places
    )


def method(options: Namespace, path: Path) -> dict[str, Any]:
    """The arguments that `qframe.run` and `qframe.compare` have in common."""
    standardize = options.standardize
    if standardize is None:
        has_units = Format.of(path).suffix != ".npy"
        standardize = has_units and options.metric in ("euclidean", "manhattan")
    return {
        "n_clusters": options.k,
        "max_clusters": options.max_clusters,
        "metric": options.metric,
        "standardize": standardize,
        "effort": options.effort,
        "random_state": options.seed,
        "init_options": dict(options.init_option),
        "refine_options": dict(options.refine_option),
    }


def refiners(options: Namespace) -> list[str]:
    default = "kmeans" if options.metric in MEAN_METRICS else "kmedoids"
    return list(options.refine or [default])
