"""What the sessions say of a prompt: who uses it, how much, and how often its target occurs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scoring import Scored
from netlift_estimator._stats.promotion import Hurdle, Plan, sessions_needed

LATEST = 50
"""The sessions that tell which default and classifier are live."""
QUIET = 3600
"""Seconds without a session, after which a default, a classifier or a service counts as out of use."""
FEW_USERS = 100
FEWEST_TO_FORECAST = 20
_DAY = 86_400


@dataclass(frozen=True, slots=True)
class Forecast:
    rate: float
    """Of the target, in the last week."""
    gain: float
    sessions: int | None
    """None if no number would do."""
    sessions_per_day: float
    days: float | None
    limit: int = Plan().most_sessions


@dataclass(frozen=True, slots=True)
class Usage:
    """The sessions that asked for one prompt, oldest first. There is at least one."""

    agent: str
    name: str
    sessions: Sequence[Scored]

    @property
    def defaults(self) -> Counter[str]:
        return Counter(session.prompts[self.name] for session in self.sessions[-LATEST:])

    @property
    def classifiers(self) -> Counter[str | None]:
        return Counter(session.row.classifier for session in self.sessions[-LATEST:])

    @property
    def latest(self) -> float:
        return self.sessions[-1].start / SECOND

    @property
    def has_few_users(self) -> bool:
        """If so, the limit on each user's sessions would leave an experiment too few."""
        users = len({session.user for session in self.sessions})
        return users < min(FEW_USERS, len(self.sessions) / 2)

    def forecast(self, cluster: str | None, share: float, horizon: float, now: float) -> Forecast:
        """For a challenger that halves a cluster and changes nothing else, or fails a fifth fewer tasks."""
        week = [one for one in self.sessions if one.start / SECOND >= now - 7 * _DAY]
        known = [one for one in week if not math.isnan(sum(failures_of(one)))]
        if len(known) < FEWEST_TO_FORECAST:
            return Forecast(0, 0, None, 0, None)
        failed, first, worst = np.array(list(map(failures_of, known))).T
        margin = Plan().margin
        if cluster:
            rate = fmean(one.troubles.has(cluster) for one in known)
            both = 0.75 * rate
            hurdles = [
                Hurdle(both * (1 - both), rate / 2),
                *(Hurdle(y.var(), 0, margin) for y in (failed, first)),
            ]
        else:
            rate = float(failed.mean())
            # With a fifth fewer failures in each task, a chance q that none fails becomes about q^0.8.
            spared = max(0, 1 - worst.mean())
            proofs = Hurdle(first.var(), first.mean() / 5), Hurdle(worst.var(), spared**0.8 - spared)
            easier = max(proofs, key=lambda each: each.gain**2 / (each.variance or 1))
            hurdles = [Hurdle(failed.var(), rate / 5), proofs[0]._replace(limit=margin), easier]
        gain = hurdles[0].gain
        pace = len(known) / max(now - known[0].start / SECOND, 60) * _DAY
        needed = sessions_needed(Plan(), hurdles, share=share) if gain else None
        return Forecast(rate, gain, needed, pace, needed / pace + horizon / _DAY if needed else None)


def usages(sessions: Sequence[Scored]) -> dict[tuple[str, str], Usage]:
    """By agent and prompt. `sessions` are in order of their start."""
    found: dict[tuple[str, str], list[Scored]] = {}
    for session in sessions:
        for name in session.prompts:
            found.setdefault((session.row.agent, name), []).append(session)
    return {key: Usage(*key, own) for key, own in found.items()}


def failures_of(session: Scored) -> tuple[float, float, float]:
    """Of its tasks on average, its first and its worst. NaN where the traces cannot tell."""
    measured = session.row.outcomes
    return (
        measured.get("tasks_failed", math.nan),
        measured.get("first_task_failed", math.nan),
        measured.get("worst_task_failed", math.nan),
    )
