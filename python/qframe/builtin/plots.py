"""The plots of the initializers. Any stage that reports the same details gets them."""

from typing import Any

from qframe import Plot, hookimpl

_GRID = ("grid", "grid_extent", "plane_origin", "plane_axes", "walker_starts", "walker_ends")
# For each kind: the details that it needs, the run that gives them, and the caption.
_KINDS = {
    "evidence": (
        ("candidates", "scores"),
        'init="auto" and no n_clusters',
        "The evidence for each number of clusters.",
    ),
    "qho": (
        (*_GRID, "peaks"),
        'init="qho"',
        "The smoothed density, and the walkers that found its peaks.",
    ),
    "potential": (("potential",), 'init="s-kmeans"', "The potential of each row."),
    "decision": (
        ("mass", "distance", "is_center"),
        'init="data-mass"',
        "The decision graph: centres have a high mass and are far from any higher one.",
    ),
    "swarm": (("best_sse", "mean_sse", "active_rows"), 'init="pso-ga"', "The swarm's progress."),
}


def _plot(kind: str, needs: tuple[str, ...], source: str, caption: str) -> Plot:
    def draw(*arguments: Any) -> None:
        # Every run imports this module, and few of them draw.
        from qframe._analysis.plots import stages

        getattr(stages, kind)(*arguments)

    draw.__doc__ = caption
    return Plot(draw, needs, source)


@hookimpl
def qframe_plots() -> dict[str, Plot]:
    return {kind: _plot(kind, *fields) for kind, fields in _KINDS.items()}
