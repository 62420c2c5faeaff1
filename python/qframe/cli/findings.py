"""A clustering in the terms of the input: its column names and its row positions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qframe import Result
from qframe._summary import Summary
from qframe.cli.features import Usage


def with_names(result: Result, names: list[str]) -> Result:
    """The result as if fitted on a frame, which would have cost another copy of the rows."""
    return replace(result, _model=replace(result._model, columns=tuple(names)))


@dataclass(frozen=True, eq=False)
class Findings:
    source: str
    result: Result
    usage: Usage

    @cached_property
    def summary(self) -> Summary:
        summary = self.result.summary()
        clusters = [
            cluster
            if cluster.typical_row is None
            else replace(cluster, typical_row=self.usage.original_row(cluster.typical_row))
            for cluster in summary
        ]
        return Summary(clusters, summary.sampled)

    @cached_property
    def medoid_rows(self) -> list[int] | None:
        medoids = self.result.medoid_indices
        return None if medoids is None else [self.usage.original_row(int(row)) for row in medoids]

    def text(self) -> str:
        medoids = None if self.medoid_rows is None else np.array(self.medoid_rows)
        return f"{replace(self.result, medoid_indices=medoids)!r}\n\n{self.summary}"

    def record(self) -> dict[str, Any]:
        result, usage = self.result, self.usage
        return {
            "n_rows": usage.n_rows,
            "n_skipped": len(usage.skipped),
            "columns": usage.columns,
            "left_out": usage.left_out,
            "n_clusters": result.n_clusters,
            "sizes": result.sizes.round().astype(int).tolist(),
            "centers": result.centers.tolist(),
            "medoid_rows": self.medoid_rows,
            "inertia": result.inertia,
            "standardized": result.standardized,
            "metric": result.metric,
            "init": result.init,
            "refine": list(result.refine),
            "n_iter": result.n_iter,
            "converged": result.converged,
            "structure": result.details.get("auto", {}).get("structure"),
        }
