"""Four classic starts for k-means, as qframe initializers."""

from collections.abc import Callable
from typing import Any

import qframe
from qframe_classics._canopy import canopy
from qframe_classics._nkaa import nkaa
from qframe_classics._rows import max_min, sg

__all__ = ["canopy", "max_min", "nkaa", "sg"]


@qframe.hookimpl
def qframe_initializers() -> dict[str, Callable[..., Any]]:
    return {"canopy": canopy, "max-min": max_min, "nkaa": nkaa, "sg": sg}
