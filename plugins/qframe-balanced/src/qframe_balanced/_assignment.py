"""The cheapest assignment of rows to clusters within size limits.

It is a min-cost flow with an arc from every row to every cluster, but few arcs matter. At the
right price for each cluster, every row goes where its cost plus the price is least. So prices
are guessed from a sample, the solver sees only rows that nearly tie at those prices, and its
answer stands once it has prices of its own that hold for all rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qframe.typing import Floats, Indices
from qframe_balanced._solver import Solver

_FEW_ARCS = 5000
_SAMPLING = 4
_BLOCK_COSTS = 1 << 16


class Sizes(NamedTuple):
    least: int
    most: int


class Assignment(NamedTuple):
    labels: Indices
    prices: Floats


def usual_moves(n_rows: int, k: int) -> int:
    """A few times the error in a cluster's size under prices that come from a sample."""
    return 8 * math.isqrt(n_rows // k + 1)


def assign(
    costs: Floats,
    sizes: Sizes,
    rng: np.random.Generator,
    solver: Solver,
    start: Assignment | None = None,
) -> Assignment:
    """The best assignment for `costs`, shape (n, k). A `start` that is close saves work."""
    n_rows, k = costs.shape
    if start is None:
        prices = _guess_prices(costs, sizes, rng, solver)
        blocks = np.array_split(costs, costs.size // _BLOCK_COSTS + 1)
        start = Assignment(np.concatenate([(b + prices).argmin(axis=1) for b in blocks]), prices)
    labels, prices = start
    moves = usual_moves(n_rows, k)
    while True:
        solved = _solve(costs, labels, _near_ties(costs, prices, labels, moves), sizes, solver)
        if solved is None:
            moves *= 2
            continue
        labels, rounding = solved
        prices, is_optimal = _prices(costs, labels, sizes, rounding)
        if is_optimal or moves >= n_rows:
            return Assignment(labels, prices)
        moves += moves // 4


def _guess_prices(costs: Floats, sizes: Sizes, rng: np.random.Generator, solver: Solver) -> Floats:
    n_rows, k = costs.shape
    count = n_rows // _SAMPLING
    if costs.size <= _FEW_ARCS or count < k:
        return np.zeros(k)
    scaled = Sizes(sizes.least * count // n_rows, -(-sizes.most * count // n_rows))
    return assign(costs[rng.choice(n_rows, count, replace=False)], scaled, rng, solver).prices


def _near_ties(costs: Floats, prices: Floats, labels: Indices, moves: int) -> NDArray[np.bool_]:
    """The arcs worth trying: each cluster's best `moves`, and a few to every other cluster.

    The few link groups of clusters that lie far apart, whose prices a sample leaves vague.
    """
    n_rows, k = costs.shape
    arcs = np.full(costs.shape, moves >= n_rows)
    for cluster in np.flatnonzero(np.bincount(labels)):
        members = np.flatnonzero(labels == cluster)
        slack = costs[members] + prices
        slack -= slack[:, [cluster]]
        slack[:, cluster] = np.inf
        overall, each = min(moves, slack.size - 1), min(2 * moves // k, len(slack) - 1)
        limits = np.partition(slack, each, axis=0)[each]
        limits = np.maximum(limits, np.partition(slack, overall, axis=None)[overall])
        limits[cluster] = 0
        arcs[members] |= slack <= limits
    return arcs


def _solve(
    costs: Floats, current: Indices, arcs: NDArray[np.bool_], sizes: Sizes, solver: Solver
) -> tuple[Indices, float] | None:
    """The best labels by these arcs and the step that costs were rounded to; None if none fit."""
    k = costs.shape[1]
    is_open = arcs.any(axis=1)
    rows = np.flatnonzero(is_open)
    settled = np.bincount(current[~is_open], minlength=k)
    needed = np.maximum(sizes.least - settled, 0)
    room = sizes.most - settled - needed
    if room.min() < 0 or needed.sum() > len(rows):
        return None
    arcs[rows, current[rows]] = True
    tails, heads = np.nonzero(arcs[rows])
    sources = rows[tails]
    extra = costs[sources, heads] - costs[sources, current[sources]]
    # The solver takes integers, and multiplies them by the number of nodes.
    n_nodes = len(rows) + k + 1
    rounding = float(np.abs(extra).max(initial=0) / min(2**40, 2**56 // n_nodes))
    steps = np.rint(extra / (rounding or 1)).astype(np.int64)

    # The nodes are the clusters, a sink for rows past a cluster's minimum, and the open rows.
    choices = [tails + k + 1, heads, np.ones_like(steps), steps]
    overflows = [np.arange(k), np.full(k, k), room, np.zeros_like(room)]
    supplies = np.concatenate([-needed, [needed.sum() - len(rows)], np.ones_like(rows)])
    flows = solver.flows(np.hstack([choices, overflows]), supplies)
    if flows is None:
        return None
    used = flows[: len(steps)] > 0
    labels = current.copy()
    labels[sources[used]] = heads[used]
    return labels, rounding


def _prices(costs: Floats, labels: Indices, sizes: Sizes, rounding: float) -> tuple[Floats, bool]:
    """Prices for these labels, and whether they hold, so that no chain of moves would gain.

    They are shortest paths (Bellman-Ford) in which the step from one cluster to another is the
    cheapest move of a row. A last node links clusters with room to those with rows to spare.
    """
    k = costs.shape[1]
    counts = np.bincount(labels, minlength=k)
    steps = np.full((k + 1, k + 1), np.inf)
    for cluster in np.flatnonzero(counts):
        block = costs[labels == cluster]
        steps[cluster, :k] = (block - block[:, [cluster]]).min(axis=0) + rounding
    steps[:k, k] = np.where(counts < sizes.most, 0, np.inf)
    steps[k, :k] = np.where(counts > sizes.least, 0, np.inf)
    paths = np.zeros(k + 1)
    for _ in range(k + 2):
        shorter = np.minimum(paths, (paths[:, None] + steps).min(axis=0))
        if np.array_equal(shorter, paths):
            return -paths[:k], True
        paths = shorter
    return -paths[:k], False
