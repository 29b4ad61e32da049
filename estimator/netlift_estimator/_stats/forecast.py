"""How long an experiment has to run, whether it tests arms or a prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from netlift_estimator._stats.promotion import LOOK_EVERY, Hurdle, Plan, sessions_needed

DAY = 86_400
RECENT = 7 * DAY
"""Seconds of traffic from which the pace is taken."""
FEWEST = 20
"""Sessions, below which neither the pace nor the spread is known."""


@dataclass(frozen=True, slots=True)
class Forecast:
    sessions: int | None
    """In all. None if no number would do."""
    sessions_per_day: float
    days: float | None
    """From now."""


def pace_of(starts: Sequence[float], now: float) -> float:
    """Sessions a day, from the starts of the `RECENT` ones."""
    return len(starts) / max(now - min(starts), 60) * DAY


def forecast(
    endings: Iterable[Sequence[Hurdle]],
    pace: float,
    *,
    share: float = 0.5,
    counted: int = 0,
    horizon: float = 0,
    limit: int | None = None,
) -> Forecast:
    """Until the first of the `endings` has all of its hurdles cleared, or `limit` sessions have counted.

    A plan is for four chances in five. Once sessions have `counted`, the gains are those seen so far, and the
    answer is when the intervals will have narrowed to them.
    """
    power = 0.5 if counted else 0.8
    found = [sessions_needed(Plan(), each, share=share, power=power) for each in endings]
    if (needed := min(filter(None, [*found, limit]), default=None)) is None:
        return Forecast(None, pace, None)
    needed = max(needed, counted + LOOK_EVERY)
    return Forecast(needed, pace, (needed - counted) / pace + (0 if counted else horizon / DAY))
