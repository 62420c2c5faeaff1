"""Finds initializers and refiners through entry points. The built-in ones come the same way."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pluggy

from qframe._stage import Stage
from qframe._util.errors import warn

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

hookimpl = pluggy.HookimplMarker("qframe")
_hookspec = pluggy.HookspecMarker("qframe")


class _Hooks:
    @_hookspec
    def qframe_initializers(self) -> Mapping[str, Callable[..., Any]] | None:
        """Return initializers by name. Each is called as `f(problem, **options)`."""

    @_hookspec
    def qframe_refiners(self) -> Mapping[str, Callable[..., Any]] | None:
        """Return refiners by name. Each is called as `f(problem, centers, **options)`."""


@dataclass(frozen=True)
class PluginInfo:
    """One installed initializer or refiner, or an entry point that could not be used.

    `kind` is "initializer", "refiner" or "broken". `error` says what is wrong with a broken one.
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


def _load(entry: EntryPoint) -> list[Stage]:
    # A manager for each plugin, so that a hook that raises takes no other plugin's answer with it.
    manager = pluggy.PluginManager("qframe")
    manager.add_hookspecs(_Hooks)
    manager.register(entry.load())
    manager.check_pending()
    hooks = {
        "initializer": manager.hook.qframe_initializers,
        "refiner": manager.hook.qframe_refiners,
    }
    # A hook that returns None is left out of the answers, so it is told apart from a missing one.
    if not any(hook.get_hookimpls() for hook in hooks.values()):
        raise TypeError(
            f"{entry.value} has no qframe_initializers or qframe_refiners marked @qframe.hookimpl"
        )
    stages = []
    for kind, hook in hooks.items():
        for offered in hook():
            if not isinstance(offered, Mapping):
                raise TypeError(f"{hook.name} must return a mapping of names to callables")
            stages += [Stage(kind, name, function) for name, function in offered.items()]
    return stages


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


@functools.cache
def _discover() -> tuple[dict[tuple[str, str], Stage], tuple[PluginInfo, ...]]:
    from importlib.metadata import entry_points

    stages: dict[tuple[str, str], Stage] = {}
    listing = []
    # The order is fixed, so that the same plugin always wins a contested name.
    entries = entry_points(group="qframe")
    for entry in sorted(entries, key=lambda e: (not e.module.startswith("qframe."), e.value)):
        package = _package(entry)
        try:
            loaded = _load(entry)
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}"
            listing.append(PluginInfo(entry.name, "broken", package, error=reason))
            continue
        for stage in loaded:
            if stages.setdefault((stage.kind, stage.name), stage) is stage:
                can = stage.capabilities
                described = (stage.summary, stage.options, can.finds_k, can.metrics)
                listing.append(PluginInfo(stage.name, stage.kind, package, *described))
            else:
                reason = f"another package already has the {stage}"
                listing.append(PluginInfo(stage.name, "broken", package, error=reason))
    return stages, tuple(listing)


@functools.cache
def _warn_of_broken() -> None:
    for info in _discover()[1]:
        if info.error:
            warn("the qframe plugin {name!r} from {package} was skipped: {error}", **vars(info))


def plugins() -> list[PluginInfo]:
    """List the installed initializers and refiners, and any plugin that failed to load."""
    _warn_of_broken()
    return _Listing(sorted(_discover()[1], key=lambda i: (bool(i.error), i.kind, i.name)))


def resolve(kind: str, choice: Any) -> Stage:
    """The stage that a name or a callable stands for."""
    if callable(choice):
        return Stage(kind, getattr(choice, "__name__", type(choice).__name__), choice)
    if not isinstance(choice, str):
        raise TypeError(f"each {kind} must be a name or a callable, not {choice!r}")
    _warn_of_broken()
    stages, listing = _discover()
    if stage := stages.get((kind, choice)):
        return stage
    import difflib

    known = sorted(name for stage_kind, name in stages if stage_kind == kind)
    near = " or ".join(map(repr, difflib.get_close_matches(choice.lower(), known)))
    broken = "".join(
        f" {info.name!r} failed to load: {info.error}." for info in listing if info.error
    )
    hint = f" Did you mean {near}?" if near else ""
    raise ValueError(f"there is no {kind} {choice!r}.{hint} Installed: {', '.join(known)}.{broken}")
