"""A sudden drop in a model's bash reliability."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from netlift_estimator._model.results import BashWatch
from netlift_estimator._outcomes.commands import MINUTE, Commands, failure_shares
from netlift_estimator._stats.drop_test import evidence, evidence_needed

PERIODS = (10, 60, 360)
"""Minutes. The short one finds a collapse soon, and the long one a smaller drop or one in thin traffic."""
BASELINE = 7 * 24 * 60
FEWEST_USERS = 5
SMALLEST_DROP = 0.05


class Watched(NamedTuple):
    agent: str
    user: str
    """A session without a user gives its own id."""
    commands: tuple[Commands, ...]


def bash_watches(
    sessions: Iterable[Watched], now: int, renames: Mapping[str, Mapping[str, str]] | None = None
) -> list[BashWatch]:
    """For each model that is in use, the shortest period with an alarm, or else the longest."""
    # Only whole minutes count, so running more often adds no looks.
    look = now // MINUTE
    series: dict[tuple[str, str], list[tuple[str, Commands]]] = defaultdict(list)
    for agent, user, commands in sessions:
        names = (renames or {}).get(agent, {})
        for some in commands:
            if some.model and look - BASELINE <= some.minute < look:
                series[agent, names.get(some.model, some.model)].append((user, some))
    needed = evidence_needed(max(1, len(series)) * len(PERIODS))
    found = (_watch(*key, series[key], look, needed) for key in sorted(series))
    return [watch for watch in found if watch]


def _watch(
    agent: str, model: str, commands: list[tuple[str, Commands]], look: int, needed: float
) -> BashWatch | None:
    watches: list[BashWatch] = []
    for minutes in PERIODS:
        recent = failure_shares(each for each in commands if each[1].minute >= look - minutes)
        if len(recent) < FEWEST_USERS:
            continue
        before = failure_shares(each for each in commands if each[1].minute < look - minutes)
        if len(before) >= FEWEST_USERS:
            was, is_now = float(1 - before.mean()), float(1 - recent.mean())
            alarm = evidence(before, recent) > needed and was - is_now >= SMALLEST_DROP
            watches.append(BashWatch(agent, model, was, is_now, len(recent), minutes, alarm))
    for at, watch in enumerate(watches):
        if watch.alarm:
            # A long period remembers an outage for hours after its end.
            recovered = (each for each in watches[:at] if each.recent > (watch.before + watch.recent) / 2)
            return next(recovered, watch)
    return watches[-1] if watches else None
