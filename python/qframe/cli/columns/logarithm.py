"""`--log`. A model names such a column `log1p(NAME)`, so that raw values never pass for it."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def apply(values: ArrayLike) -> NDArray[Any]:
    """The logarithm of one more than the magnitude, with the sign kept: any number has one."""
    return np.asarray(np.copysign(np.log1p(np.abs(values)), values))


def undo(values: ArrayLike) -> NDArray[Any]:
    return np.asarray(np.copysign(np.expm1(np.abs(values)), values))


def name_of(column: str) -> str:
    return f"log1p({column})"


def column_of(name: str) -> str | None:
    found = re.fullmatch(r"log1p\((.*)\)", name, re.DOTALL)
    return found[1] if found else None
