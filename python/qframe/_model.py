"""All that is needed to place new rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from qframe import _input, _metrics, _native
from qframe._contract import MEAN_METRICS
from qframe._scaling import Scaling
from qframe._util import checks
from qframe.typing import Floats, Labels, Rows


@dataclass(frozen=True, eq=False)
class Model:
    """Centres in the units in which they were fitted, and the way into those units."""

    centers: Floats
    metric: str = "euclidean"
    scaling: Scaling | None = None
    columns: tuple[str, ...] | None = None

    def prepare(self, X: Any, n_threads: int) -> Rows:
        """The rows of `X` in the model's column order and units."""
        rows, _ = _input.read(X, self.columns)
        if rows.shape[1] != self.centers.shape[1]:
            raise ValueError(
                f"X has {rows.shape[1]} columns, but the model has {self.centers.shape[1]}"
            )
        if not isinstance(rows, np.ndarray) and (self.scaling or self.metric not in MEAN_METRICS):
            raise TypeError("this model needs dense input, but X is sparse")
        _metrics.check_rows(self.metric, rows, n_threads, fitting=False)
        return rows if self.scaling is None else self.scaling.apply(rows, n_threads)

    def predict(self, X: Any, n_threads: int | None = None) -> Labels:
        if _input.is_dask(X):
            from qframe import _dask

            return cast(Labels, _dask.predict(self, X, n_threads))
        threads = checks.threads(n_threads)
        return self._packed.nearest(self.prepare(X, threads), threads)

    def transform(self, X: Any, n_threads: int | None = None, dtype: DTypeLike = float) -> Rows:
        if _input.is_dask(X):
            from qframe import _dask

            return cast(Rows, _dask.transform(self, X, n_threads).astype(dtype))
        threads = checks.threads(n_threads)
        rows = self.prepare(X, threads)
        distances = np.empty((rows.shape[0], len(self.centers)), dtype)
        self._packed.distances(rows, distances, threads)
        return distances

    @cached_property
    def _packed(self) -> _native.Centers:
        return _native.Centers(np.require(self.centers, float, ["C", "A"]), self.metric)

    def __reduce__(self) -> tuple[type[Model], tuple[Any, ...]]:
        return Model, (self.centers, self.metric, self.scaling, self.columns)
