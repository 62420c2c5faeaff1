"""What `qframe.compare` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qframe._result import Result
from qframe._util.table import Layout, Table


@dataclass(frozen=True)
class Trial:
    """One initializer with one refiner. If the pair failed, `error` is set and the rest is None.

    Attributes
    ----------
    init, refine : their names.
    n_clusters, objective, n_iter : the result's `n_clusters`, `inertia` and `n_iter`.
    silhouette : as `Result.silhouette` gives it; NaN for one cluster.
    seconds : the wall-clock time of the run.
    ari : the adjusted Rand index against the known labels, or None without them.
    result : the clustering itself.
    """

    init: str
    refine: str
    n_clusters: int | None = None
    objective: float | None = None
    silhouette: float | None = None
    n_iter: int | None = None
    seconds: float | None = None
    ari: float | None = None
    error: str | None = None
    result: Result | None = field(default=None, repr=False, compare=False)


class Comparison(Table[Trial]):
    """A `Trial` for each pair of methods."""

    def _record(self, row: Trial) -> Mapping[str, Any]:
        return {name: value for name, value in vars(row).items() if name != "result"}

    def _layout(self, rows: Sequence[Trial]) -> Layout:
        def cells(name: str, style: str) -> list[str]:
            values = (getattr(row, name) for row in rows)
            return ["" if v is None or v != v else format(v, style) for v in values]

        columns = [
            ("init", cells("init", "")),
            ("refine", cells("refine", "")),
            ("k", cells("n_clusters", "d")),
            ("objective", cells("objective", ",.6g")),
            ("silhouette", cells("silhouette", "z.3f")),
            ("iterations", cells("n_iter", ",d")),
            ("seconds", cells("seconds", ".3f")),
        ]
        if any(row.ari is not None for row in rows):
            columns.append(("ARI", cells("ari", "z.3f")))
        notes = [f"{row.init} with {row.refine} failed: {row.error}" for row in rows if row.error]
        results = [row.result for row in rows if row.result is not None]
        if len({result.n_clusters for result in results}) > 1:
            notes.append("The objective falls as k rises, so compare it only at the same k.")
        if len({r.medoid_indices is None and r._distance.has_mean for r in results}) > 1:
            notes.append("The objective sums plain distances for medoids, and squares otherwise.")
        return Layout("Comparison", columns, notes, ["init", "refine"], len(self) - len(rows))
