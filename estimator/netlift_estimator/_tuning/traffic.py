"""What the sessions say of a prompt: who uses it, how much, and how often its target occurs."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._stats.forecast import FEWEST, RECENT, Forecast, forecast, pace_of
from netlift_estimator._stats.promotion import POINT, Hurdle, Plan
from netlift_estimator._stats.study import Floats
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
    sessions: Scores
    environment: str | None = None

    @property
    def defaults(self) -> Counter[str]:
        return Counter(dict(own)[self.name] for own in self._latest.prompts.tolist())

    @property
    def classifiers(self) -> Counter[str | None]:
        return Counter(self._latest.classifier.tolist())

    @property
    def latest(self) -> float:
        return float(self.sessions.start[-1] / SECOND)

    @property
    def _latest(self) -> Scores:
        return self.sessions.take(np.arange(len(self.sessions))[-LATEST:])

    @property
    def has_few_users(self) -> bool:
        """If so, the limit on each user's sessions would leave an experiment too few."""
        users = len(np.unique(self.sessions.people()))
        return users < min(FEW_USERS, len(self.sessions) / 2)

    def forecast(self, trial: Trial, now: float) -> TargetForecast:
        """Until its first look, for a challenger that halves a cluster or fails a fifth fewer tasks."""
        cluster = trial.cluster
        week = self.sessions.take(self.sessions.start / SECOND >= now - RECENT)
        known = week.take(~np.isnan(failures_of(week).sum(axis=1)))
        if len(known) < FEWEST:
            return TargetForecast(None, 0, None, 0, 0)
        failed, first, worst = failures_of(known).T
        margin = Plan().margin
        if cluster:
            rate = float(known.troubles.having(cluster).mean())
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
        pace = pace_of((known.start / SECOND).tolist(), now)
        found = forecast(
            endings, pace, share=trial.share, counted=trial.sessions, horizon=trial.horizon, limit=limit
        )
        return TargetForecast(found.sessions, pace, found.days, rate, gain)


def usages(sessions: Scores, environments: Mapping[str, str | None]) -> dict[tuple[str, str], Usage]:
    """By agent and prompt. `sessions` are in order of their start."""
    found = defaultdict(list)
    asked = sessions.agent.paired(sessions.prompts.merged(lambda own: tuple(dict(own)))).wide()
    for (agent, names), rows in asked.groups():
        for name in names:
            found[agent, name].append(rows)
    return {
        key: Usage(*key, sessions.take(np.sort(np.concatenate(parts))), environments.get(key[0]))
        for key, parts in found.items()
    }


def failures_of(sessions: Scores) -> Floats:
    """For each, of its tasks on average, its first and its worst. NaN where the traces cannot tell."""
    names = "tasks_failed", "first_task_failed", "worst_task_failed"
    return np.column_stack([sessions.outcome(name) for name in names])
