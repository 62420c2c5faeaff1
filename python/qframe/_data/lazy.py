"""What can be told of a Dask collection without importing Dask."""

import sys
from typing import Any

from qframe._util.errors import InputError

# The tasks that open the store of a shuffle on disk, for frames and for bags.
_DISK_STORES = ("zpartd-", "partd-")


def is_dask(X: Any) -> bool:
    return (
        hasattr(X, "__dask_graph__")
        and "dask" in sys.modules
        and sys.modules["dask"].is_dask_collection(X)
    )


def check_row_order(name: str, collection: Any) -> None:
    """Refuse a collection whose rows come in another order each time that it is computed.

    Labels and weights are matched with rows by position, which would then mean nothing.
    """
    if not is_dask(collection):
        return
    graph = collection.__dask_graph__()
    # Layers that are not materialized work block by block, and would be slow to list.
    layers = graph.layers.values() if hasattr(graph, "layers") else [graph]
    keys = (
        key
        for layer in layers
        if getattr(layer, "is_materialized", lambda: True)()
        for key in layer
    )
    if any(str(key[0] if isinstance(key, tuple) else key).startswith(_DISK_STORES) for key in keys):
        raise InputError.of(
            "{parameter} comes from a shuffle on disk (as in merge, set_index or sort_values), "
            "which orders the rows anew each time that they are computed, so labels and weights "
            "would land on other rows; call persist() on the frame first, or shuffle with "
            "shuffle_method='tasks' and call optimize()",
            parameter=name,
        )
