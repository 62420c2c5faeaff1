"""The conformance suite: what every initializer, refiner and metric must get right."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from qframe import Metric
from qframe._plugins.registry import find_stage
from qframe.testing import _contract, _degenerate, _details, _metrics, _numbers
from qframe.testing._subject import ConformanceError, Rule, Subject

__all__ = [
    "Check",
    "ConformanceError",
    "check_initializer",
    "check_metric",
    "check_refiner",
    "initializer_checks",
    "metric_checks",
    "refiner_checks",
]

_Plugin = str | Callable[..., Any]
_Options = Mapping[str, Any] | None


def _rules(*modules: object) -> list[Rule]:
    return [rule for module in modules for rule in vars(module).values() if isinstance(rule, Rule)]


_RULES, _METRIC_RULES = _rules(_contract, _numbers, _degenerate, _details), _rules(_metrics)


@dataclass(frozen=True)
class Check:
    """One check on one plugin. Calling it raises `ConformanceError` if the plugin fails."""

    name: str
    _subject: Subject = field(repr=False)
    _test: Callable[[Subject], None] = field(repr=False)

    def __str__(self) -> str:
        return f"{self._subject.name}-{self.name}{self._subject.mode}"

    def __call__(self) -> None:
        try:
            self._test(self._subject)
        except (ConformanceError, ValueError) as error:
            culprit = f"the {self._subject} fails {self.name}{self._subject.mode}"
            raise ConformanceError(f"{culprit}: {error}") from error


def initializer_checks(initializer: _Plugin, options: _Options = None) -> list[Check]:
    """The checks that `check_initializer` runs, for a test runner to report one by one."""
    return _checks("initializer", initializer, options)


def refiner_checks(refiner: _Plugin, options: _Options = None) -> list[Check]:
    """The checks that `check_refiner` runs, for a test runner to report one by one."""
    return _checks("refiner", refiner, options)


def metric_checks(metric: str | Metric) -> list[Check]:
    """The checks that `check_metric` runs, for a test runner to report one by one."""
    subject = Subject("kmedoids", find_stage("refiner", "kmedoids"), {}, False, metric)
    return [Check(rule.name, subject, rule.test) for rule in _METRIC_RULES if rule.applies(subject)]


def check_initializer(
    initializer: _Plugin, options: _Options = None, *, skip: Collection[str] = ()
) -> None:
    """Run every check that applies to an initializer, given what it declares with `supports`.

    Parameters
    ----------
    initializer : an installed plugin's name, or a callable.
    options : its `init_options`.
    skip : names of checks to leave out, such as those that an option in data units cannot meet.

    Raises
    ------
    ConformanceError : naming each check that failed, and why.
    """
    _run_all(initializer_checks(initializer, options), skip)


def check_refiner(
    refiner: _Plugin, options: _Options = None, *, skip: Collection[str] = ()
) -> None:
    """Run every check that applies to a refiner. The arguments are as for `check_initializer`."""
    _run_all(refiner_checks(refiner, options), skip)


def check_metric(metric: str | Metric, *, skip: Collection[str] = ()) -> None:
    """Run every check on a metric, given by an installed plugin's name or as a `Metric`."""
    _run_all(metric_checks(metric), skip)


def _checks(kind: str, plugin: _Plugin, options: _Options) -> list[Check]:
    stage = find_stage(kind, plugin)
    finds_k = kind == "initializer" and stage.capabilities.finds_k
    modes = (False, True) if finds_k else (False,)
    subjects = [Subject(plugin, stage, options or {}, without_k) for without_k in modes]
    return [
        Check(rule.name, subject, rule.test)
        for subject in subjects
        for rule in _RULES
        if rule.applies(subject)
    ]


def _run_all(checks: list[Check], skip: Collection[str]) -> None:
    known = [rule.name for rule in _RULES + _METRIC_RULES]
    if unknown := sorted(set(skip) - set(known)):
        raise ValueError(f"skip names no check in {unknown}; the checks: {', '.join(known)}")
    failures = []
    for check in checks:
        if check.name not in skip:
            try:
                check()
            except ConformanceError as failure:
                failures.append(failure)
    if failures:
        raise ConformanceError("\n".join(map(str, failures))) from failures[0].__cause__
