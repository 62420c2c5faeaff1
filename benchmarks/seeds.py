"""How far `qframe.run(X, k)` lands from the best known SSE: `python -m benchmarks.seeds`."""

import numpy as np

import qframe
from benchmarks.datasets import BEST_KNOWN, load

SEEDS = 100

if __name__ == "__main__":
    print(f"| Data | k | Mean excess | Worst | Seeds within 0.1%, of {SEEDS} |")
    for (name, k), best in BEST_KNOWN.items():
        X, _ = load(name)
        excess = np.array(
            [qframe.run(X, k, random_state=s).inertia / best - 1 for s in range(SEEDS)]
        )
        within = (excess <= 1e-3).sum()
        print(f"| {name} | {k} | {excess.mean():+.3%} | {excess.max():+.3%} | {within} |")
