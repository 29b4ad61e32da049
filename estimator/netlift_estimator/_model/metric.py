"""The type of a metric."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

Kind = Literal["effect", "level", "conditional", "share", "quantile"]
Group = Literal["headline", "team", "signals", "trouble", "outcomes", "cost", "further", "companions"]
Unit = str
"""One of "ratio", "count", "dollars" and "seconds", or a team's own word, such as "stars"."""
Better = Literal["higher", "lower"]
Measure = Callable[[Any], float | None]
"""A number for one assessed session, or None where the traces cannot tell. Its name is its column's."""


@dataclass(frozen=True, slots=True)
class Difference:
    """Between two arms, with its interval. That of an experiment is always valid."""

    value: float
    lower: float
    upper: float


@lru_cache(maxsize=1024)
def given_as(column: str) -> Measure:
    """The measure of a column that is not computed from a session's turns. Equal metrics share one."""

    def measure(_: object) -> None:
        return None

    measure.__name__ = column
    return measure


@dataclass(frozen=True, slots=True)
class Metric:
    """A figure that is reported for each arm, with the functions that measure it on a session.

    effect       the arm's expected `amount` minus the average of all compared arms
    level        the arm's expected `amount`
    conditional  level(`amount`) / level(`base`), where `base` is 1 if the session had the trigger
    share        sum(`amount`) / sum(`base`), or the mean, over the arm's own sessions; descriptive
    quantile     that of the times of the arm's own turns; always descriptive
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
    unit: Unit = "ratio"
    """Only a ratio is shown in per cent or points."""
    better: Better | None = "higher"
    """None where neither way is, or nobody has said which."""
    own: bool = False
    """It is a team's outcome or a table's column."""
    assumed: bool = False
    """Nobody has said which way is better, and a share is taken to be when higher."""
    least: float | None = None
    """The lowest value that it can take, unless it is a ratio."""
    centred: bool = False
    """A share that is given minus the equal-weight average of the arms."""
    capped: bool = False
    """`amount` has no upper bound, so each session counts for at most a cap."""
    sunk: bool = False
    """`amount` counts also in the sessions whose `base` is 0."""
    quantile: float | None = None
    adjusted: bool = False
    """A share that is estimated and ranked as well."""
    decides: bool = False
    """Verdicts are about it."""
    success: str | None = None
    """The team's outcome that is its `base`."""
    wait: float = 0
    """Seconds from a session's start until it counts."""

    def gain(self, gap: Difference) -> Difference:
        """The gap, turned so that higher is better."""
        return gap if self.sign > 0 else Difference(-gap.value, -gap.upper, -gap.lower)

    @property
    def sign(self) -> int:
        return -1 if self.better == "lower" else 1

    @property
    def needs_outcome(self) -> bool:
        """One that somebody has to supply, and so may be missing by the arm's doing."""
        return self.own or self.group in ("team", "cost")

    @property
    def is_estimated(self) -> bool:
        return self.adjusted or self.kind not in ("share", "quantile")

    @property
    def is_ranked(self) -> bool:
        return self.is_estimated and self.better is not None and self.group != "companions"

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
        return self.group in ("team", "outcomes", "cost", "further", "companions")
