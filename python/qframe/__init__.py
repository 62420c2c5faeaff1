"""Centre-based clustering that finds k, lands on the optimum, and is fast."""

from qframe import kernels
from qframe._compare import compare
from qframe._contract import Problem, Solution, supports
from qframe._errors import ClusteringWarning, PluginError
from qframe._registry import PluginInfo, hookimpl, plugins
from qframe._result import Result, load
from qframe._run import run

__all__ = [
    "ClusteringWarning",
    "PluginError",
    "PluginInfo",
    "Problem",
    "Result",
    "Solution",
    "compare",
    "hookimpl",
    "kernels",
    "load",
    "plugins",
    "run",
    "supports",
]
