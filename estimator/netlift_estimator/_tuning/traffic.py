"""What the sessions say of a prompt: who uses it, how much, and how often its target occurs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scoring import Scored
from netlift_estimator._stats.promotion import Plan, sessions_needed

LATEST = 50
"""The sessions that tell which default and classifier are live."""
FEW_USERS = 100
FEWEST_TO_FORECAST = 20
_DAY = 86_400
_FAILED = "first_task_failed"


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
    def has_few_users(self) -> bool:
        """If so, the limit on each user's sessions would leave an experiment too few."""
        users = len({session.user for session in self.sessions})
        return users < min(FEW_USERS, len(self.sessions) / 2)

    def forecast(self, cluster: str | None, share: float, horizon: float, now: float) -> Forecast:
        """For a challenger that halves a cluster, or cuts failed first tasks by a fifth."""
        week = [one for one in self.sessions if one.start / SECOND >= now - 7 * _DAY]
        known = [one for one in week if _FAILED in one.row.outcomes]
        if len(known) < FEWEST_TO_FORECAST:
            return Forecast(0, 0, None, 0, None)
        failed = sum(one.row.outcomes[_FAILED] for one in known) / len(known)
        rate = sum(target_of(one, cluster, horizon) for one in known) / len(known)
        gain = rate / (2 if cluster else 5)
        pace = len(known) / max(now - known[0].start / SECOND, 60) * _DAY
        needed = (
            sessions_needed(Plan(), rate=rate, gain=gain, failure_rate=failed, share=share) if gain else None
        )
        return Forecast(rate, gain, needed, pace, needed / pace + horizon / _DAY if needed else None)


def usages(sessions: Sequence[Scored]) -> dict[tuple[str, str], Usage]:
    """By agent and prompt. `sessions` are in order of their start."""
    found: dict[tuple[str, str], list[Scored]] = {}
    for session in sessions:
        for name in session.prompts:
            found.setdefault((session.row.agent, name), []).append(session)
    return {key: Usage(*key, own) for key, own in found.items()}


def failed_first_task(session: Scored) -> float:
    """NaN where the traces cannot tell."""
    return session.row.outcomes.get(_FAILED, float("nan"))


def target_of(session: Scored, cluster: str | None, horizon: float) -> float:
    if cluster is None:
        return failed_first_task(session)
    return float(session.troubles.has(cluster, session.start + round(horizon * SECOND) if horizon else None))
