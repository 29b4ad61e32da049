"""The type of a metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["effect", "level", "conditional", "share"]
Group = Literal["headline", "signals", "trouble", "outcomes", "further", "companions"]
Measure = Callable[[Any], float | None]
"""A number for one assessed session, or None where the traces cannot tell. Its name is its column's."""


@dataclass(frozen=True, slots=True)
class Metric:
    """A figure that is reported for each arm, with the functions that measure it on a session.

    effect       the arm's expected `amount` minus the average of all compared arms
    level        the arm's expected `amount`
    conditional  level(`amount`) / level(`base`), where `base` is 1 if the session had the trigger
    share        sum(`amount`) / sum(`base`), or the mean, over the arm's own sessions; always descriptive
    """

    name: str
    title: str
    kind: Kind
    description: str
    amount: Measure
    base: Measure | None = None
    less: Measure | None = None
    """Is subtracted from `amount`."""
    group: Group = "further"
    """The table that reports show it in."""
    unit: Literal["ratio", "count"] = "ratio"
    """A count is never shown in per cent or points."""
    least: float | None = None
    """The lowest value that a count can take."""
    centred: bool = False
    """A share that is given minus the equal-weight average of the arms."""

    @property
    def measures(self) -> list[Measure]:
        return [each for each in (self.amount, self.base, self.less) if each]

    @property
    def columns(self) -> list[str]:
        return [each.__name__ for each in self.measures]

    @property
    def outcome(self) -> str:
        """The column of `amount`."""
        return self.amount.__name__

    @property
    def per(self) -> str | None:
        """The column of `base`."""
        return self.base.__name__ if self.base else None

    @property
    def is_detail(self) -> bool:
        """A detail explains other metrics. It is left out, not refused, where no session records it."""
        return self.group in ("outcomes", "further", "companions")
