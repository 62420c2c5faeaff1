"""Fuzzy c-means and the Canberra distance, as qframe plugins."""

from collections.abc import Callable
from typing import Any

import qframe
from qframe_fuzzy._canberra import CANBERRA
from qframe_fuzzy._cmeans import FuzzyAssignment, fuzzy
from qframe_fuzzy._plot import MEMBERSHIP

__all__ = ["FuzzyAssignment", "fuzzy"]


@qframe.hookimpl
def qframe_refiners() -> dict[str, Callable[..., Any]]:
    return {"fuzzy": fuzzy}


@qframe.hookimpl
def qframe_assignments() -> dict[str, type[qframe.Assignment]]:
    return {"fuzzy": FuzzyAssignment}


@qframe.hookimpl
def qframe_plots() -> dict[str, qframe.Plot]:
    return {"membership": MEMBERSHIP}


@qframe.hookimpl
def qframe_metrics() -> dict[str, qframe.Metric]:
    return {"canberra": CANBERRA}
