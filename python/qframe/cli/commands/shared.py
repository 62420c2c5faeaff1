"""Steps that subcommands share: options to arguments, reading the input, showing the result."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from qframe._contract import MEAN_METRICS
from qframe._util.errors import import_extra
from qframe._util.table import counted
from qframe.cli import terminal
from qframe.cli.columns.features import Choice
from qframe.cli.columns.selection import Usage
from qframe.cli.output.result import Findings
from qframe.cli.reading import formats
from qframe.cli.reading.formats import Format
from qframe.cli.reading.sniffing import Hints
from qframe.cli.reading.table import Table
from qframe.cli.terminal import note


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


def read(path: Path, options: Namespace) -> Table:
    table = formats.read(path, hints(options))
    if table.is_empty:
        raise ValueError(f"{path} has no rows of data")
    note(*table.remarks)
    return table


def announce(usage: Usage, k: int | None) -> None:
    """Say what is used, and stop if that is too little to fit on."""
    note(*usage.describe())
    if usage.n_rows == 0:
        raise ValueError("no row has a value in every column; --exclude leaves columns out")
    if k is not None and k > usage.n_rows:
        rows = counted(usage.n_rows, "row")
        raise ValueError(f"-k is {k}, but the table has only {rows} to cluster; lower it")


def check_extras(options: Namespace) -> None:
    """Miss a package before the work, not after it."""
    if options.report:
        import_extra("jinja2", "cli")
        import_extra("matplotlib", "cli")


def present(findings: Findings, options: Namespace) -> None:
    if options.report:
        from qframe.cli.output import report

        report.write(findings, options.report)
        note(f"wrote {options.report}")
    if options.json:
        terminal.show_json(findings.record())
    else:
        terminal.show(findings.text())
    note(*findings.advice)
