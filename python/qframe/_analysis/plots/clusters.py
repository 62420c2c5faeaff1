"""The rows in the colours of their clusters, and the centres."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from qframe._analysis.plots import style
from qframe._analysis.plots.plane import View
from qframe._model.record import Record
from qframe._util.table import counted
from qframe.typing import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With more clusters than this, their numbers would cover them.
_MAX_NUMBERED = 120


def draw(ax: Axes | None, result: Record, X: Any) -> Axes:
    view, ax = View.of(result, X), style.axes(ax)
    from matplotlib.colors import to_rgba_array
    from matplotlib.patheffects import withStroke

    k, centers = result.n_clusters, view.centers
    colors = to_rgba_array(style.PALETTE)[_choose_colors(centers)]
    title = counted(k, "cluster")
    if len(view.points):
        x, y = view.points.T
        ax.scatter(x, y, c=colors[view.labels], alpha=0.75, **style.dots(len(x)))
    else:
        areas = result.sizes / result.sizes.max() * min(2000, 30_000 / k)
        ax.scatter(centers[:, 0], centers[:, 1], areas, colors, alpha=0.6, linewidths=0)
        ax.margins(0.15)
        title += ", as centres with areas by size"
    size = float(np.clip(1200 / k, 4, 36))
    x, y = centers.T
    ax.scatter(x, y, size, style.INK, edgecolors="white", linewidths=size**0.5 / 6)
    for cluster, center in enumerate(centers if k <= _MAX_NUMBERED else []):
        ax.annotate(
            str(cluster),
            center,
            (0, 1 + size**0.5 / 2),
            textcoords="offset points",
            horizontalalignment="center",
            verticalalignment="bottom",
            fontsize=float(np.clip(45 / k**0.4, 6.5, 11)),
            color=style.INK,
            path_effects=[withStroke(linewidth=2, foreground="white")],
            in_layout=False,
        )
    view.fit_axes(ax, title, centers)
    return ax


def _choose_colors(centers: Floats) -> Indices:
    """For each cluster in turn, the colour whose nearest use so far is farthest away."""
    spans = np.ptp(centers, axis=0)
    points = centers / np.where(spans > 0, spans, 1)
    nearest_use = np.full((len(style.PALETTE), len(points)), np.inf)
    choices = np.empty(len(points), np.int64)
    for cluster, point in enumerate(points):
        choices[cluster] = color = nearest_use[:, cluster].argmax()
        nearest_use[color] = np.minimum(nearest_use[color], np.square(points - point).sum(axis=1))
    return choices
