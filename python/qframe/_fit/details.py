"""Puts what stages reported in the final numbers of the clusters, and in the caller's rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qframe._fit.finish import Numbering
from qframe._plugins.solution import ByCluster, ClusterNumbers, Solution
from qframe.typing import Indices


def gather(
    returned: list[tuple[str, Solution]], numbering: Numbering, kept: Indices | None, n_rows: int
) -> dict[str, dict[str, Any]]:
    """The details of each stage. The stages' rows are those `kept` among `n_rows`, if not all."""
    gathered: dict[str, dict[str, Any]] = {}
    for stage, solution in returned:
        # Centres that the host replaced with another number of them are no longer clusters.
        is_current = len(solution.centers) == len(numbering.numbers)
        for details, by_row in ((solution.details, False), (solution.row_details, True)):
            for name, detail in details.items():
                if is_current or not isinstance(detail, ByCluster | ClusterNumbers):
                    value = _renumbered(detail, numbering)
                    if by_row:
                        value = _for_every_row(np.asarray(value), detail, kept, n_rows)
                    gathered.setdefault(stage, {})[name] = value
    return gathered


def _renumbered(detail: Any, numbering: Numbering) -> Any:
    if isinstance(detail, ByCluster):
        return np.take(detail.values, numbering.origins, detail.axis)
    if isinstance(detail, ClusterNumbers):
        return np.append(numbering.numbers, -1)[np.asarray(detail.values)]
    return detail


def _for_every_row(
    values: NDArray[Any], detail: Any, kept: Indices | None, n_rows: int
) -> NDArray[Any]:
    if kept is None:
        return values
    full = np.zeros((n_rows, *values.shape[1:]), values.dtype)
    if isinstance(detail, ClusterNumbers):
        full.fill(-1)
    elif values.dtype.kind == "f":
        full.fill(np.nan)
    full[kept] = values
    return full
