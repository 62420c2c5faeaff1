"""Centre-based clustering that finds k, lands on the optimum, and is fast."""

import importlib
from typing import TYPE_CHECKING, Any

from qframe import checks, kernels
from qframe._compare import compare
from qframe._contract import METRICS, Problem, Solution, supports
from qframe._registry import PluginInfo, hookimpl, plugins
from qframe._result import Result, load
from qframe._run import run
from qframe._util.errors import ClusteringWarning, InputError, InputTypeError, PluginError

if TYPE_CHECKING:
    from qframe._comparison import Comparison, Trial
    from qframe._summary import ClusterSummary, Feature, Summary

    __version__: str

__all__ = [
    "METRICS",
    "ClusterSummary",
    "ClusteringWarning",
    "Comparison",
    "Feature",
    "InputError",
    "InputTypeError",
    "PluginError",
    "PluginInfo",
    "Problem",
    "Result",
    "Solution",
    "Summary",
    "Trial",
    "checks",
    "compare",
    "hookimpl",
    "kernels",
    "load",
    "plugins",
    "run",
    "supports",
]

# These are loaded on first use, to keep `import qframe` quick. Type checkers must not see the
# function, or they would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("ClusterSummary", "Feature", "Summary"):
            return getattr(importlib.import_module("qframe._summary"), name)
        if name in ("Comparison", "Trial"):
            return getattr(importlib.import_module("qframe._comparison"), name)
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version("qframe-cluster")
        raise AttributeError(f"module 'qframe' has no attribute {name!r}")
