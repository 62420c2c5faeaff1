"""The plot of memberships."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import qframe

_POINTS = 200


def draw(ax: Any, result: qframe.Result, details: Mapping[str, Any]) -> None:
    """How firmly each cluster holds its rows: their memberships, from the largest down."""
    clusters, k = np.asarray(details["cluster"]), result.n_clusters
    shares = np.linspace(0, 1, _POINTS)
    for cluster in np.unique(clusters[clusters >= 0]):
        own = np.quantile(details["membership"][clusters == cluster], 1 - shares)
        ax.fill_between(cluster - 0.45 + 0.9 * shares, own, linewidth=0)
    ax.axhline(1 / k, color="black", linewidth=1, linestyle="--", label="shared evenly")
    ax.set(xlabel="cluster", ylabel="membership", xlim=(-0.5, k - 0.5), ylim=(0, 1))
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set_title("Each cluster's rows, by falling membership", loc="left")
    ax.legend(loc="lower right")


MEMBERSHIP = qframe.Plot(draw, needs=("cluster", "membership"), source='refine="fuzzy"')
