"""How well a clustering agrees with known classes."""

import math
from typing import Any

import numpy as np

from qframe._data.lazy import check_row_order
from qframe._util.errors import InputError
from qframe.typing import Indices, Labels


def read_classes(labels: Any, n_rows: Any) -> Indices:
    """Number the classes from 0, with -1 for unknown. A lazy `n_rows` is not checked here."""
    check_row_order("labels", labels)
    # As objects, a list's NaN is not turned into a word by the strings around it.
    values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    counted = isinstance(n_rows, int)
    if values.ndim != 1 or (counted and len(values) != n_rows):
        message = "{labels} must have one entry for each row of {X}, not shape {shape}"
        raise InputError.of(message, shape=values.shape)
    if values.dtype.kind == "O":
        numbers = {value: nth for nth, value in enumerate(dict.fromkeys(values))}
        numbers |= {value: -1 for value in numbers if _is_unknown(value)}
        classes = np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
    else:
        classes = np.where(values == values, np.unique(values, return_inverse=True)[1], -1)
    classes[np.ma.getmaskarray(labels) if np.ma.isMaskedArray(labels) else []] = -1
    if classes.max(initial=-1) < 0:
        raise InputError.of("{labels} holds no known class")
    return classes


def _is_unknown(value: Any) -> bool:
    # NaN is not equal to itself, and the missing value of pandas will not say.
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def adjusted_rand_index(classes: Indices, labels: Labels) -> float:
    """Hubert and Arabie's index over the rows of known class: 1 is a match, and 0 is chance."""
    if len(classes) != len(labels):
        message = "{labels} has {count} entries, but {X} has {n_rows} rows"
        raise InputError.of(message, count=len(classes), n_rows=len(labels))
    classes, labels = classes[classes >= 0], labels[classes >= 0]

    def pairs(groups: Indices | Labels) -> int:
        counts = np.unique(groups, return_counts=True)[1]
        return int((counts * (counts - 1) // 2).sum())

    both = pairs(classes * (int(labels.max()) + 1) + labels)
    left, right, total = pairs(classes), pairs(labels), math.comb(len(labels), 2)
    # Python's integers hold these products exactly at any number of rows.
    best = (left + right) * total - 2 * left * right
    return 2 * (both * total - left * right) / best if best else 1.0
