"""A clustering in the terms of the input: its column names, units and row positions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qframe import Feature, Result, Summary
from qframe._util.table import PREVIEW_ROWS, Layout, printable
from qframe.cli.columns import logarithm
from qframe.cli.columns.selection import Usage

_MOST_NAMING_COLUMNS, _LONGEST_CELL = 3, 32


def _with_names(result: Result, names: list[str]) -> Result:
    """The result as if fitted on a frame, which would have cost another copy of the rows."""
    return replace(result, _model=replace(result._model, columns=tuple(names)))


@dataclass(frozen=True, eq=False)
class Findings:
    """What `qframe run` has to show.

    Attributes
    ----------
    source : what to call the input.
    result : as it was fitted, so with logarithms in the columns of `--log`.
    look_up : gives the input's cells in some rows, as text, but for clustered and excluded columns.
    """

    source: str
    result: Result
    usage: Usage
    look_up: Callable[[list[int]], list[dict[str, str]]] = lambda rows: [{} for _ in rows]
    advice: Sequence[str] = ()

    @cached_property
    def model(self) -> Result:
        return _with_names(self.result, self.usage.model_columns)

    @cached_property
    def shown(self) -> Result:
        """For display only: its centres and medoids are no longer those that `predict` uses."""
        result, usage = self.result, self.usage
        centers, logged = result.centers.copy(), [name in usage.logged for name in usage.columns]
        centers[:, logged] = logarithm.undo(centers[:, logged])
        medoids = result.medoid_indices
        if medoids is not None:
            medoids = np.array([usage.original_row(int(row)) for row in medoids])
        return replace(_with_names(result, usage.columns), centers=centers, medoid_indices=medoids)

    @cached_property
    def summary(self) -> Summary:
        summary = self.model.summary()
        clusters = []
        for cluster in summary:
            row = cluster.typical_row
            row = None if row is None else self.usage.original_row(row)
            features = tuple(map(self._in_input_units, cluster.features))
            clusters.append(replace(cluster, typical_row=row, features=features))
        return Summary(clusters, summary.sampled, self.result.metric)

    def _in_input_units(self, feature: Feature) -> Feature:
        name = self.usage.columns[feature.column]
        if name not in self.usage.logged:
            return feature
        mean, overall = logarithm.undo([feature.mean, feature.overall]).tolist()
        return replace(feature, name=name, mean=mean, overall=overall)

    def typical_rows(self, most: int | None = None) -> Layout | None:
        """What the other columns, such as a name, say of each cluster's medoid or typical row."""
        rows = {c.cluster: c.typical_row for c in self.summary if c.typical_row is not None}
        shown = list(rows)[:most]
        found = self.look_up([rows[cluster] for cluster in shown])
        columns = [
            (name, [printable(cells.get(name, ""), _LONGEST_CELL) for cells in found])
            for name in list(found[0])[:_MOST_NAMING_COLUMNS]
        ]
        if not columns:
            return None
        return Layout(
            "Typical rows" if self.result.medoid_indices is None else "Medoids",
            [("cluster", list(map(str, shown))), *columns],
            worded=[name for name, _ in columns],
            hidden_rows=len(rows) - len(shown),
        )

    def text(self) -> str:
        typical = self.typical_rows(PREVIEW_ROWS)
        tables = [repr(self.shown), str(self.summary), *([typical.text()] if typical else [])]
        return "\n\n".join(tables)

    def record(self) -> dict[str, Any]:
        result, usage = self.shown, self.usage
        medoids = None if result.medoid_indices is None else result.medoid_indices.tolist()
        sizes = result.sizes.round().astype(int) if usage.weights is None else result.sizes
        return {
            "n_rows": usage.n_rows,
            "n_skipped": len(usage.skipped),
            "columns": usage.columns,
            "left_out": usage.left_out,
            "log": usage.logged,
            "weights": usage.weights,
            "n_clusters": result.n_clusters,
            "sizes": sizes.tolist(),
            "centers": result.centers.tolist(),
            "medoid_rows": medoids,
            "medoid_cells": None if medoids is None else self.look_up(medoids),
            "inertia": result.inertia,
            "standardized": result.standardized,
            "metric": result.metric,
            "init": result.init,
            "refine": result.refine,
            "n_iter": result.n_iter,
            "converged": result.converged,
            "structure": result.details.get("auto", {}).get("structure"),
        }
