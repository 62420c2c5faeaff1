"""The hooks, and the checks on what one plugin offers through them."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pluggy

from qframe._data.metrics import Metric
from qframe._plugins.assignment import Assignment
from qframe._plugins.plot import Plot
from qframe._plugins.stage import Stage
from qframe._util.errors import Blame
from qframe.typing import Floats

KINDS = ("initializer", "refiner", "metric", "assignment", "plot")
# As in `1 - cosine`, a distance may fall this far below zero.
_ROUNDING = 1e-12

hookimpl = pluggy.HookimplMarker("qframe")
_hookspec = pluggy.HookspecMarker("qframe")


class _Hooks:
    @_hookspec
    def qframe_initializers(self) -> Mapping[str, Callable[..., Any]] | None:
        """Return initializers by name. Each is called as `f(problem, **options)`."""

    @_hookspec
    def qframe_refiners(self) -> Mapping[str, Callable[..., Any]] | None:
        """Return refiners by name. Each is called as `f(problem, centers, **options)`."""

    @_hookspec
    def qframe_metrics(self) -> Mapping[str, Metric] | None:
        """Return metrics by name."""

    @_hookspec
    def qframe_assignments(self) -> Mapping[str, type[Assignment]] | None:
        """Return classes of assignment rules, by the names under which they are saved."""

    @_hookspec
    def qframe_plots(self) -> Mapping[str, Plot] | None:
        """Return plots by their `kind`."""


def offers(plugin: object) -> list[tuple[str, str, Any]]:
    """The kind, the name and the checked value of all that a plugin's module offers."""
    # A manager for each plugin, so that a hook that raises takes no other plugin's answer with it.
    manager = pluggy.PluginManager("qframe")
    manager.add_hookspecs(_Hooks)
    manager.register(plugin)
    manager.check_pending()
    hooks = {kind: getattr(manager.hook, f"qframe_{kind}s") for kind in KINDS}
    # A hook that returns None is left out of the answers, so it is told apart from a missing one.
    if not any(hook.get_hookimpls() for hook in hooks.values()):
        raise TypeError("it has no hook, such as qframe_initializers, marked @qframe.hookimpl")
    found = []
    for kind, hook in hooks.items():
        for answer in hook():
            if not isinstance(answer, Mapping) or not all(isinstance(n, str) for n in answer):
                raise TypeError(f"{hook.name} must return a mapping with names as its keys")
            found += [(kind, name, checked(kind, name, value)) for name, value in answer.items()]
    return found


def checked(kind: str, name: str, value: Any) -> Any:
    """What a hook offered, in the form in which the host uses it."""
    if kind in ("initializer", "refiner"):
        return Stage(kind, name, value)
    if kind == "metric" and isinstance(value, Metric) and callable(value.distances):
        named = copy.copy(value)
        vars(named).update(name=name, distances=_Checked(name, value.distances))
        return named
    is_rule = isinstance(value, type) and issubclass(value, Assignment)
    if (kind == "assignment" and is_rule) or (kind == "plot" and isinstance(value, Plot)):
        return value
    raise TypeError(f"the {kind} {name!r} must be a qframe.{kind.title()}, not {value!r}")


@dataclasses.dataclass(frozen=True)
class _Checked:
    """A plugin's distances, as native code may rely on them."""

    name: str
    func: Callable[[Floats, Floats], Any]

    def __call__(self, rows: Floats, points: Floats) -> Floats:
        with Blame(f"metric {self.name!r}"):
            distances: Floats = np.require(self.func(rows, points), np.float64, ["C", "A", "E"])
            if distances.shape != (shape := (len(rows), len(points))):
                raise ValueError(f"its distances must have shape {shape}, not {distances.shape}")
            low, high = distances.min(), distances.max()
            if not -_ROUNDING <= low <= high <= 1e140:
                raise ValueError(
                    f"its distances go from {low} to {high}, outside the range 0 to 1e140"
                )
        return np.maximum(distances, 0) if low < 0 else distances
