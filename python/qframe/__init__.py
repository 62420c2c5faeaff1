"""Centre-based clustering that finds k, lands on the optimum, and is fast."""

from qframe import checks, kernels
from qframe._compare import compare
from qframe._contract import METRICS, Problem, Solution, supports
from qframe._errors import ClusteringWarning, PluginError
from qframe._registry import PluginInfo, hookimpl, plugins
from qframe._result import Result, load
from qframe._run import run

__all__ = [
    "METRICS",
    "ClusteringWarning",
    "PluginError",
    "PluginInfo",
    "Problem",
    "Result",
    "Solution",
    "checks",
    "compare",
    "hookimpl",
    "kernels",
    "load",
    "plugins",
    "run",
    "supports",
]
