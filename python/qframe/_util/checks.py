"""Checks on scalar arguments and options."""

import math
import operator
import os
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from qframe import _native

_MOST_THREADS = 1024
_LARGEST_COUNT = 2**31 - 1
_BOOLS = (bool, np.bool_)
# The common types come first, because a check against an abstract class is slow.
_NUMBERS = (int, float, Real)


def integer(name: str, value: Any, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    """Return `value` as an int from `least` to `most`, or raise an error that names it."""
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, _BOOLS) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {number}")
    return number


def real(name: str, value: Any, *, positive: bool = False, most: float = math.inf) -> float:
    """Return `value` as a finite, non-negative float, or raise an error that names it."""
    if isinstance(value, bool) or not isinstance(value, _NUMBERS):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    if not math.isfinite(number) or number < 0 or (positive and number == 0):
        wanted = "positive" if positive else "non-negative"
        raise ValueError(f"{name} must be finite and {wanted}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most}, not {number}")
    return number


def flag(name: str, value: Any) -> bool:
    """Return `value` if it is True or False, or raise an error that names it."""
    if not isinstance(value, _BOOLS):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`, or raise an error that lists them."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def options(name: str, value: Any) -> Mapping[str, Any]:
    """Return `value` if it is a mapping, or an empty one for None."""
    if value is None:
        return {}
    if not isinstance(value, (dict, Mapping)):
        raise TypeError(f"{name} must be a mapping of option names to values, not {value!r}")
    return value


def threads(n_threads: Any) -> int:
    """The number of threads: as asked, else from the environment, else the cores available."""
    if n_threads is not None:
        return integer("n_threads", n_threads, most=_MOST_THREADS)
    return min(_native.default_threads(), _MOST_THREADS)


def seed(random_state: Any) -> int:
    """A 64-bit seed from an integer, a NumPy generator, or None for fresh entropy."""
    if random_state is None:
        return int.from_bytes(os.urandom(8))
    if hasattr(random_state, "bytes"):
        return int.from_bytes(random_state.bytes(8))
    return integer("random_state", random_state, least=0, most=2**128) % 2**64
