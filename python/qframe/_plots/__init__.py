"""`Result.plot`. Matplotlib is imported only to draw, and pyplot only to make a figure."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from qframe._plots import clusters, stages
from qframe._plots.plane import View
from qframe._util import checks
from qframe._util.errors import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from qframe._result import Result


class _Kind(NamedTuple):
    draw: Callable[[Axes, Result, Mapping[str, Any]], None]
    # Any stage that reports these details can be drawn, so plugins get the plots too.
    needs: tuple[str, ...]
    source: str


_QHO_DETAILS = ("grid", "grid_extent", "plane_origin", "plane_axes", "walker_starts", "walker_ends")
_KINDS = {
    "evidence": _Kind(stages.evidence, ("candidates", "scores"), 'init="auto" and no n_clusters'),
    "qho": _Kind(stages.qho, (*_QHO_DETAILS, "peaks"), 'init="qho"'),
    "potential": _Kind(stages.potential, ("potential",), 'init="s-kmeans"'),
    "decision": _Kind(stages.decision, ("mass", "distance", "is_center"), 'init="data-mass"'),
    "swarm": _Kind(stages.swarm, ("best_sse", "mean_sse", "active_rows"), 'init="pso-ga"'),
}


def _details(result: Result, kind: str) -> Mapping[str, Any] | None:
    for details in result.details.values():
        if all(details.get(name) is not None for name in _KINDS[kind].needs):
            return details
    return None


def kinds_of(result: Result) -> tuple[str, ...]:
    return ("clusters", *(kind for kind in _KINDS if _details(result, kind) is not None))


def plot(result: Result, kind: str, ax: Axes | None, X: Any) -> Axes:
    if checks.choice("kind", kind, ("clusters", *_KINDS)) == "clusters":
        view = View.of(result, X)
        ax = _axes(ax)
        clusters.draw(ax, result, view)
        return ax
    if X is not None:
        raise ValueError(f"X has no use in a plot of the kind {kind!r}")
    details = _details(result, kind)
    if details is None:
        raise ValueError(
            f"the {kind!r} plot needs a run with {_KINDS[kind].source}; this result can draw "
            f"{', '.join(map(repr, kinds_of(result)))}"
        )
    ax = _axes(ax)
    _KINDS[kind].draw(ax, result, details)
    return ax


def _axes(given: Axes | None) -> Axes:
    if given is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        created: Axes = pyplot.subplots(figsize=(7.5, 5.5), layout="constrained")[1]
        return created
    import_extra("matplotlib", "plot")
    from matplotlib.axes import Axes

    if not isinstance(given, Axes):
        raise TypeError(f"ax must be a matplotlib Axes, not {type(given).__name__}")
    return given
