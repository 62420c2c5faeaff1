"""One self-contained HTML page about a clustering."""

import base64
import io
import warnings
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from qframe import Result, plugins
from qframe._util.atomic import replacing
from qframe._util.table import Layout, counted, numbers, printable
from qframe.cli.output.result import TableResult

_MAX_COLUMNS = 60


def write(outcome: TableResult, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qframe.cli.output", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(counted=counted, printable=printable)
    result = outcome.model
    # A report gets passed on, so it quotes no text from the table but the names of chosen places.
    tables = [
        outcome.typical_rows() if result._distance.geographic else None,
        None if result._distance.pairwise else _centers(outcome),
    ]
    captions = {plot.name: plot.summary for plot in plugins("plot")}
    captions["clusters"] = "The rows by cluster, with the centres."
    page = environment.get_template("report.html").render(
        source=outcome.source,
        result=result,
        unit=result._distance.unit,
        selection=outcome.selection,
        advice=outcome.advice,
        auto=result.details.get("auto", {}),
        tables=[outcome.summary.to_html(), *(table.html() for table in tables if table)],
        plots=[(captions[kind] or kind, _picture(result, kind)) for kind in result.plot_kinds],
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")


def _centers(outcome: TableResult) -> Layout:
    centers, names = outcome.for_display.centers, outcome.selection.columns
    columns = [("cluster", [str(cluster) for cluster in range(len(centers))])]
    columns += [(n, numbers(centers[:, j].tolist())) for j, n in enumerate(names[:_MAX_COLUMNS])]
    notes = ["In the units of the input."]
    if len(names) > _MAX_COLUMNS:
        notes.append(f"These are the first {_MAX_COLUMNS} columns; --json gives them all.")
    return Layout("Centres", columns, notes)


def _picture(result: Result, kind: str) -> str:
    """A PNG in base 64. As pixels, a million rows take no more room than a hundred."""
    figure = Figure(figsize=(7.5, 5.5), dpi=140, layout="constrained")
    png = io.BytesIO()
    with warnings.catch_warnings():
        # The page's tables spell out any name for which the plot's font lacks letters.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        result.plot(kind, figure.subplots())
        figure.savefig(png, format="png")
    return base64.b64encode(png.getvalue()).decode()
