"""Makes clusters.png and plots.png, beside this file, from generated rows."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import qframe
from qframe.typing import Floats

INITIALIZERS = {
    "clusters": "auto",
    "evidence": "auto",
    "qho": "qho",
    "potential": "s-kmeans",
    "decision": "data-mass",
    "swarm": "pso-ga",
}


def rows() -> Floats:
    """Twelve Gaussian clusters of unlike sizes and shapes."""
    rng = np.random.default_rng(3)
    places = np.indices((4, 3)).reshape(2, -1).T * 9 + rng.uniform(-1.8, 1.8, (12, 2))
    shapes = np.eye(2) * rng.uniform(0.7, 1.3, (12, 1, 1)) + rng.uniform(-0.3, 0.3, (12, 2, 2))
    clusters = [
        place + rng.normal(size=(rng.integers(150, 900), 2)) @ shape
        for place, shape in zip(places, shapes, strict=True)
    ]
    return np.concatenate(clusters)


def save(kinds: list[str], columns: int, name: str) -> None:
    n_rows = len(kinds) // columns
    figure = Figure(figsize=(5.6 * columns, 4.5 * n_rows), layout="constrained")
    for kind, ax in zip(kinds, np.ravel(figure.subplots(n_rows, columns)), strict=True):
        qframe.run(rows(), init=INITIALIZERS[kind]).plot(kind, ax)
    figure.savefig(Path(__file__).with_name(name), dpi=80)


if __name__ == "__main__":
    save(["clusters", "evidence"], 2, "clusters.png")
    save(list(INITIALIZERS), 3, "plots.png")
