"""The arguments of `run`, checked as far as they can be without reading the rows."""

from dataclasses import dataclass
from typing import Any

from qframe import _input
from qframe._contract import MEAN_METRICS
from qframe._pipeline import Plan
from qframe.typing import Floats


@dataclass(slots=True)
class Request:
    plan: Plan
    # The caller's centres, if the plan has no initializer.
    init: Any
    n_clusters: int | None
    max_clusters: int | None
    metric: str
    effort: str
    standardize: bool
    sample_weight: Any
    seed: int
    # None leaves the number to the process that does the work.
    n_threads: int | None

    @property
    def names(self) -> tuple[str, tuple[str, ...]]:
        """The names of the initializer and of the refiners."""
        return self.plan.names

    def check(self, sparse: bool) -> None:
        """Refuse what the metric or a stage cannot do."""
        if self.standardize and self.metric in ("haversine", "precomputed"):
            raise ValueError(f"standardize=True has no meaning under the metric {self.metric!r}")
        if sparse and self.standardize:
            raise ValueError("standardize=True would make sparse X dense; scale its columns first")
        if sparse and self.metric not in MEAN_METRICS:
            raise TypeError(f"the metric {self.metric!r} needs dense input, but X is sparse")
        self.plan.check(self.metric, weighted=self.sample_weight is not None, sparse=sparse)

    def given_centers(self, columns: tuple[str, ...] | None, n_columns: int) -> Floats | None:
        if self.plan.initializer is not None:
            return None
        init = _input.read(self.init, columns)[0] if hasattr(self.init, "columns") else self.init
        return _input.read_centers(init, n_columns, "init")

    def count_clusters(self, given: Floats | None, n_rows: int | None) -> int | None:
        """The k that was asked for, if it agrees with everything else that is known."""
        k = self.n_clusters
        if given is not None:
            if k not in (None, len(given)):
                raise ValueError(f"n_clusters is {k}, but init has {len(given)} centres")
            k = len(given)
        if k is not None and n_rows is not None and k > n_rows:
            raise ValueError(f"n_clusters is {k}, but X has only {n_rows} rows")
        if k is not None and self.max_clusters is not None and k > self.max_clusters:
            raise ValueError(
                f"n_clusters is {k}, which is more than max_clusters ({self.max_clusters})"
            )
        return k
