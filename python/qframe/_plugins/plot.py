"""A kind of plot that draws what a stage reported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Plot:
    """A kind of `Result.plot`. A plugin offers one through the hook `qframe_plots`.

    Attributes
    ----------
    draw : called as `draw(ax, result, details)`, with matplotlib axes and the details of one stage.
        The first line of its docstring is the caption in a report.
    needs : the details that it draws. It is offered for any stage that reports them all.
    source : how to get those, such as 'refine="fuzzy"', for the error when they are missing.
    """

    draw: Callable[[Any, Any, Mapping[str, Any]], object]
    needs: tuple[str, ...] | str
    source: str = ""

    def details_in(self, stages: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Any] | None:
        """The details of the first stage that has what this needs."""
        needs = (self.needs,) if isinstance(self.needs, str) else self.needs
        return next((d for d in stages.values() if all(d.get(n) is not None for n in needs)), None)
