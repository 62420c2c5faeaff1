"""Finds plugins through entry points. The built-in stages and plots come the same way."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from qframe._data.metrics import BUILT_IN, Metric
from qframe._plugins import hooks
from qframe._plugins.stage import Stage, first_line
from qframe._util import checks
from qframe._util.errors import InputError, warn

_PARAMETERS = {"initializer": "init", "refiner": "refine"}


@dataclass(frozen=True)
class PluginInfo:
    """One thing that a plugin offers, or an entry point that could not be used.

    `kind` is "initializer", "refiner", "metric", "assignment", "plot" or "broken". `error` says
    what is wrong with a broken one.
    """

    name: str
    kind: str
    package: str
    summary: str = ""
    options: tuple[str, ...] = ()
    finds_k: bool = False
    metrics: tuple[str, ...] = ()
    error: str | None = None


class _Listing(list[PluginInfo]):
    """A list that prints as a table."""

    def __repr__(self) -> str:
        from qframe._util.table import Layout

        columns = [
            ("name", [info.name for info in self]),
            ("kind", [info.kind for info in self]),
            ("package", [info.package for info in self]),
            ("does", [info.error or info.summary for info in self]),
        ]
        return Layout("Plugins", columns, worded=[heading for heading, _ in columns]).text()


@dataclass
class _Registry:
    # For each kind, what is installed by its name. The "clusters" plot is the host's own.
    installed: dict[str, dict[str, Any]] = field(
        default_factory=lambda: {kind: {} for kind in hooks.KINDS} | {"metric": dict(BUILT_IN)}
    )
    packages: dict[tuple[str, str], str] = field(default_factory=dict)
    broken: list[PluginInfo] = field(default_factory=list)

    def add(self, kind: str, name: str, value: Any, package: str) -> None:
        if name in self.installed[kind] or (kind, name) == ("plot", "clusters"):
            self.skip(name, package, f"another package already has the {kind} {name!r}")
        else:
            self.installed[kind][name], self.packages[kind, name] = value, package

    def skip(self, name: str, package: str, reason: str | BaseException) -> None:
        reason = reason if isinstance(reason, str) else f"{type(reason).__name__}: {reason}"
        self.broken.append(PluginInfo(name, "broken", package, error=reason))


def _entry_points(registry: _Registry) -> Iterator[tuple[str, Any]]:
    """Each entry point with its package. One package's damaged metadata must not hide the rest."""
    from importlib.metadata import distributions

    seen = set()
    for distribution in distributions():
        package = "an unnamed package"
        try:
            if "[qframe]" in (distribution.read_text("entry_points.txt") or ""):
                package = distribution.name or package
                entries = distribution.entry_points.select(group="qframe")
                # As for imports, the first copy of a package on the path counts.
                yield from ((package, entry) for entry in entries if package not in seen)
                seen.add(package)
        except Exception as error:
            registry.skip("entry_points.txt", package, error)


@functools.cache
def _discover() -> _Registry:
    registry = _Registry()
    # The order is fixed, so that the same plugin always wins a contested name.
    entries = sorted(_entry_points(registry), key=lambda e: (e[0] != "qframe-cluster", e[1].value))
    for package, entry in entries:
        try:
            if not entry.pattern.match(entry.value):
                raise ValueError(f"{entry.value!r} is not the name of a module")
            offers = hooks.offers(entry.load())
        except (Exception, SystemExit) as error:
            registry.skip(entry.name, package, error)
        else:
            for offer in offers:
                registry.add(*offer, package)
    return registry


@functools.cache
def _warn_of_broken() -> None:
    for info in _discover().broken:
        warn("the qframe plugin {name!r} from {package} was skipped: {error}", **vars(info))


def installed(kind: str) -> dict[str, Any]:
    """All of one kind, by name."""
    _warn_of_broken()
    return _discover().installed[kind]


def plugins(kind: str | None = None) -> list[PluginInfo]:
    """List the installed initializers and refiners, and any plugin that failed to load.

    With `kind`, list only the initializers, refiners, metrics, assignments or plots of plugins.
    """
    kinds = tuple(_PARAMETERS) if kind is None else [checks.choice("kind", kind, hooks.KINDS)]
    packages = _discover().packages
    listing = [_describe(*key, packages[key]) for key in sorted(packages) if key[0] in kinds]
    _warn_of_broken()
    return _Listing(listing + ([] if kind else sorted(_discover().broken, key=lambda i: i.name)))


def _describe(kind: str, name: str, package: str) -> PluginInfo:
    value = _discover().installed[kind][name]
    if not isinstance(value, Stage):
        described = getattr(value, "distances", None) or getattr(value, "draw", value)
        return PluginInfo(name, kind, package, first_line(described))
    can, summary = value.capabilities, first_line(value.function)
    metrics = tuple(_discover().installed["metric"]) if can.metrics is None else can.metrics
    return PluginInfo(name, kind, package, summary, value.options, can.finds_k, metrics)


def find(kind: str, name: str) -> Any:
    """What is installed under `name`, or an error that suggests other names."""
    known = installed(kind)
    if name in known:
        return known[name]
    import difflib

    near = " or ".join(map(repr, difflib.get_close_matches(name.lower(), known)))
    hint = f" Did you mean {near}?" if near else ""
    hint += f" Installed: {', '.join(sorted(known)) or 'none'}."
    hint += "".join(f" {info.name!r} failed to load: {info.error}." for info in _discover().broken)
    fields = {"kind": kind, "name": name, "hint": hint, "parameter": _PARAMETERS.get(kind, kind)}
    raise InputError.of("there is no {kind} {name!r}.{hint}", **fields)


def find_stage(kind: str, choice: Any) -> Stage:
    """The stage that a name or a callable stands for."""
    if callable(choice):
        return Stage(kind, getattr(choice, "__name__", type(choice).__name__), choice)
    if not isinstance(choice, str):
        raise checks.wrong_type(f"each {kind}", "a name or a callable", choice)
    stage: Stage = find(kind, choice)
    return stage


def find_metric(choice: Any) -> Metric:
    """The metric that a name stands for, or a `Metric` that no plugin has registered."""
    if isinstance(choice, str) and choice in BUILT_IN:
        return BUILT_IN[choice]
    if isinstance(choice, Metric):
        name = choice.name or getattr(choice.distances, "__name__", "custom")
        # Stages declare metrics by name, so it must not pass for a built-in one.
        name = f"custom {name}" if name in BUILT_IN else name
        metric: Metric = hooks.checked("metric", name, choice)
    else:
        metric = installed("metric")[checks.choice("metric", choice, installed("metric"))]
    return metric
