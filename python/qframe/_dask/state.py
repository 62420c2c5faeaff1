"""What one refiner hands to the next."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from qframe._dask.sample import Sample
from qframe._dask.totals import Totals
from qframe.typing import Floats, Indices


@dataclass(frozen=True)
class State:
    """The centres so far. `totals` are theirs over all rows, if a pass has found them."""

    centers: Floats
    # The place of each centre among the starting ones.
    origins: Indices
    medoids: Sample | None = None
    totals: Totals | None = None
    n_iter: int = 0
    converged: bool = True

    def replace(self, **changes: Any) -> "State":
        return dataclasses.replace(self, **changes)

    def select(self, order: Indices) -> "State":
        """These centres in another order. Ties may then fall otherwise, so the totals go."""
        medoids = None if self.medoids is None else self.medoids.select(order)
        centers, origins = self.centers[order], self.origins[order]
        return self.replace(centers=centers, origins=origins, medoids=medoids, totals=None)


def by_size(sizes: Floats) -> Indices:
    """The order of clusters by falling size."""
    return np.argsort(-sizes, kind="stable")
