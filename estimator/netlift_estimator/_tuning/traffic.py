"""What the sessions say of a prompt: who uses it, how much, and how often its target occurs."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scoring import Scored
from netlift_estimator._stats.forecast import FEWEST, RECENT, Forecast, forecast, pace_of
from netlift_estimator._stats.promotion import POINT, Hurdle, Plan
from netlift_estimator._tuning.history import Trial

LATEST = 50
"""The sessions that tell which default and classifier are live."""
QUIET = 3600
"""Seconds without a session, after which a default, a classifier or a service counts as out of use."""
FEW_USERS = 100


@dataclass(frozen=True, slots=True)
class TargetForecast(Forecast):
    rate: float
    """Of the target, in the last week."""
    gain: float
    limit: int = Plan().most_sessions


@dataclass(frozen=True, slots=True)
class Usage:
    """The sessions that asked for one prompt, oldest first. There is at least one."""

    agent: str
    name: str
    sessions: Sequence[Scored]
    environment: str | None = None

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

    def forecast(self, trial: Trial, now: float) -> TargetForecast:
        """Until its first look, for a challenger that halves a cluster or fails a fifth fewer tasks."""
        cluster = trial.cluster
        week = [one for one in self.sessions if one.start / SECOND >= now - RECENT]
        known = [one for one in week if not math.isnan(sum(failures_of(one)))]
        if len(known) < FEWEST:
            return TargetForecast(None, 0, None, 0, 0)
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
        endings, limit = [hurdles] if gain else [], None
        if seen := trial.target_difference:
            fall, limit = -seen.value, Plan().most_sessions
            promotion = [each._replace(gain=each.gain * fall / (gain or 1)) for each in hurdles]
            endings = [promotion, [Hurdle(hurdles[0].variance, -fall, POINT)]]
        pace = pace_of([one.start / SECOND for one in known], now)
        found = forecast(
            endings, pace, share=trial.share, counted=trial.sessions, horizon=trial.horizon, limit=limit
        )
        return TargetForecast(found.sessions, pace, found.days, rate, gain)


def usages(
    sessions: Sequence[Scored], environments: Mapping[str, str | None]
) -> dict[tuple[str, str], Usage]:
    """By agent and prompt. `sessions` are in order of their start."""
    found: dict[tuple[str, str], list[Scored]] = {}
    for session in sessions:
        for name in session.prompts:
            found.setdefault((session.row.agent, name), []).append(session)
    return {key: Usage(*key, own, environments.get(key[0])) for key, own in found.items()}


def failures_of(session: Scored) -> tuple[float, float, float]:
    """Of its tasks on average, its first and its worst. NaN where the traces cannot tell."""
    measured = session.row.outcomes
    return (
        measured.get("tasks_failed", math.nan),
        measured.get("first_task_failed", math.nan),
        measured.get("worst_task_failed", math.nan),
    )
