"""The Canopy start."""

import numpy as np

from qframe import Problem, Solution, checks
from qframe.typing import Floats
from qframe_classics._sample import Sample, exactly

_SHRINK = 0.85


def canopy(problem: Problem, *, loose: float = 1.0) -> Solution:
    """Canopy: cover the rows with balls, and take the means of the k heaviest.

    The tight radius shrinks until there are k balls. Each mean is over the rows within `loose`
    times that radius.
    """
    if checks.real("loose", loose) < 1:
        raise ValueError(f"loose must be at least 1, not {loose}")
    sample = Sample(problem)
    # Sorting by these keys draws the points in proportion to their weights.
    order = np.argsort(problem.rng.exponential(size=len(sample)) / sample.weights)
    points, radius = order.tolist(), np.inf
    while True:
        masses, widest = _cover(sample, points, radius)
        problem.progress(min(1.0, len(masses) / problem.k))
        if len(masses) >= problem.k or widest == 0:
            break
        radius = _SHRINK * widest
    heaviest = sorted(masses, key=masses.__getitem__, reverse=True)[: problem.k]
    means = [sample.mean(sample.distances([seed])[0] <= loose * radius) for seed in heaviest]
    return Solution(exactly(problem.k, means), {"radius": radius, "n_canopies": len(masses)})


def _cover(sample: Sample, order: list[int], radius: float) -> tuple[dict[int, float], float]:
    """The weight that each ball takes from the list, by its seed, and the widest reach in use."""
    free = np.ones(len(sample), bool)
    masses, widest = {}, 0.0
    for seed in order:
        if free[seed]:
            distances: Floats = sample.distances([seed])[0]
            taken = free & (distances <= radius)
            masses[seed] = float(sample.weights[taken].sum())
            widest = max(widest, float(distances[taken].max()))
            free &= ~taken
    return masses, widest
