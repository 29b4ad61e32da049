"""A live experiment of one challenger against the incumbent: fed sessions in order, it reaches a decision.

Outcomes are failures, so a difference below 0 favours the challenger.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

import numpy as np
import orjson
from scipy.special import ndtri

from netlift_estimator._model.errors import InputError
from netlift_estimator._stats.mismatch import mismatched
from netlift_estimator._stats.propensity import ELIGIBLE_FROM
from netlift_estimator._stats.refusals import MIN_SESSIONS
from netlift_estimator._stats.sequential import RHO, Interval, Tally, boundary, earlier_in_group, running
from netlift_estimator._stats.study import Floats, Ints, Mask

INCUMBENT, CHALLENGER = 0, 1
LOOK_EVERY = 100
"""Looks fall on counts of sessions, so neither a restart nor the scheduler's pace can move a decision."""
POINT = 0.01
LONGEST = 10_000_000

Verdict = Literal["continue", "promote", "roll back", "futile", "keep"]


@dataclass(frozen=True, slots=True)
class Plan:
    """Fixed before the first session."""

    challengers: int = 1
    margin: float = 0.10
    """The rise in first-task failures that a promotion must rule out."""
    most_sessions: int = 20_000
    sessions_per_user: int = 50
    """Must be 1 if the arm sticks to the user: how often users return may depend on their arm."""
    promoted: bool = False
    """The challenger has won already, and is watched against a holdback: it is rolled back or kept."""

    def __post_init__(self) -> None:
        if min(self.challengers, self.sessions_per_user, self.most_sessions) < 1 or not 0 < self.margin <= 1:
            raise InputError("An experiment needs counts of at least 1, and a margin above 0 and up to 1.")

    @property
    def alpha(self) -> float:
        return 0.05 / self.challengers


@dataclass(frozen=True, slots=True)
class Batch:
    """Randomised sessions that have passed the horizon, oldest first. Feed each session once."""

    arm: Ints
    """INCUMBENT, CHALLENGER, or any other number for another challenger."""
    probabilities: Floats
    """(n, 2): logged for the incumbent and the challenger."""
    target: Floats
    """In [0, 1], and NaN where unknown. By default the same as `failed`."""
    failed: Floats
    """F: the first task failed or was left at an objection."""
    user: Sequence[str]
    """A session without a user gives its own id."""

    def __post_init__(self) -> None:
        sizes = {len(self.arm), len(self.target), len(self.failed), len(self.user)}
        if len(sizes) > 1 or self.probabilities.shape != (len(self.arm), 2):
            raise InputError("Each session needs an arm, two probabilities, two outcomes and a user.")
        if any(((each < 0) | (each > 1)).any() for each in (self.probabilities, self.target, self.failed)):
            raise InputError("An experiment's probabilities and outcomes must lie between 0 and 1.")


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict = "continue"
    reason: str = f"The first look comes after {LOOK_EVERY} sessions."
    sessions: int = 0
    target: Interval | None = None
    """Challenger minus incumbent, always valid, like `failed`."""
    failed: Interval | None = None
    mismatch: bool = False


@dataclass(slots=True)
class Experiment:
    plan: Plan = field(default_factory=Plan)
    decision: Decision = field(default_factory=Decision)
    """As of the last look. Any verdict but "continue" is final."""
    target: Tally = field(default_factory=Tally)
    failed: Tally = field(default_factory=Tally)
    users: dict[str, int] = field(default_factory=dict)
    user_sessions: list[int] = field(default_factory=list)
    draws: list[list[float]] = field(default_factory=lambda: [[0.0] * 3, [0.0] * 3])
    """For each of the two arms, the sums of [got it], p and p (1 - p)."""

    def to_json(self) -> str:
        return json.dumps(asdict(self), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            saved = orjson.loads(text)
            decision = saved["decision"]
            intervals = {name: Interval(**decision[name]) for name in ("target", "failed") if decision[name]}
            return cls(
                Plan(**saved["plan"]),
                Decision(**decision | intervals),
                Tally(**saved["target"]),
                Tally(**saved["failed"]),
                saved["users"],
                saved["user_sessions"],
                saved["draws"],
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"This is not a saved experiment: {error!r}") from error

    def feed(self, batch: Batch) -> Decision:
        """Counts the sessions that had both arms eligible and both outcomes known, up to a final verdict."""
        if self.decision.verdict != "continue":
            return self.decision
        rows, user, earlier = self._admit(batch)
        if not len(rows):
            return self.decision
        got = batch.arm[rows, None] == np.array([INCUMBENT, CHALLENGER])
        chance = batch.probabilities[rows]
        contrast = got[:, CHALLENGER] / chance[:, CHALLENGER] - got[:, INCUMBENT] / chance[:, INCUMBENT]
        sessions = self.target.sessions + 1 + np.arange(len(rows))
        looks = np.flatnonzero((sessions % LOOK_EVERY == 0) | (sessions == self.plan.most_sessions))
        target = self.target.add(contrast, batch.target[rows], user, earlier, self.plan.alpha)
        failed = self.failed.add(contrast, batch.failed[rows], user, earlier, self.plan.alpha)
        smaller_arm, alarm = self._count_draws(got, chance)
        for at in looks.tolist():
            # An alarm stays: later sessions dilute a loss, but do not undo its bias.
            mismatch = self.decision.mismatch or bool(alarm[at])
            count, intervals = int(sessions[at]), (target.at(at), failed.at(at))
            verdict, reason = _judge(self.plan, count, int(smaller_arm[at]), *intervals, mismatch)
            self.decision = Decision(verdict, reason, count, *intervals, mismatch)
            if verdict != "continue":
                break
        return self.decision

    def _admit(self, batch: Batch) -> tuple[Ints, Ints, Floats]:
        """The rows that count, their users' numbers, and how many sessions those users had before."""
        eligible = (batch.probabilities >= ELIGIBLE_FROM).all(axis=1)
        rows = np.flatnonzero(eligible & ~np.isnan(batch.target + batch.failed))
        users = self.users
        user = np.array([users.setdefault(batch.user[at], len(users)) for at in rows.tolist()], dtype=np.intp)
        counts = np.zeros(len(users), dtype=np.intp)
        counts[: len(self.user_sessions)] = self.user_sessions
        earlier = counts[user] + earlier_in_group(user, np.ones(len(user)))
        kept = earlier < self.plan.sessions_per_user
        self.user_sessions = (counts + np.bincount(user[kept], minlength=len(users))).tolist()
        return rows[kept], user[kept], earlier[kept]

    def _count_draws(self, got: Mask, chance: Floats) -> tuple[Floats, Mask]:
        """After each session: the size of the smaller arm, and whether either arm is mismatched."""
        sizes, alarms = [], []
        for arm, sums in enumerate(self.draws):
            p = chance[:, arm]
            steps: list[Floats] = [got[:, arm].astype(np.float64), p, p * (1 - p)]
            size, expected, variance = map(running, sums, steps)
            sums[:] = float(size[-1]), float(expected[-1]), float(variance[-1])
            sizes.append(size)
            alarms.append(mismatched(size - expected, variance, self.plan.challengers + 1))
        return np.minimum(*sizes), alarms[0] | alarms[1]


def _judge(
    plan: Plan, sessions: int, smaller_arm: int, target: Interval, failed: Interval, mismatch: bool
) -> tuple[Verdict, str]:
    if failed.lower > 0:
        return "roll back", f"The challenger fails more first tasks: {_points(failed)}."
    if target.lower > 0:
        return "roll back", f"The challenger makes the target worse: {_points(target)}."
    capped = sessions >= plan.most_sessions
    if plan.promoted:
        return "keep" if capped else "continue", f"No harm has shown since promotion: {_points(failed)}."
    obstacle = _obstacle(plan, smaller_arm, target, failed, mismatch)
    if obstacle is None:
        return "promote", f"The target fell: {_points(target)}. First-task failures: {_points(failed)}."
    # A rising lower bound passes -1 point before 0, so without the second test harm would end as futile.
    if target.lower > -POINT and target.value < POINT:
        return "futile", f"A gain of even 1 point is ruled out: {_points(target)}."
    if capped:
        return "futile", f"The limit of {plan.most_sessions:,} sessions is reached. {obstacle}"
    return "continue", obstacle


def _obstacle(plan: Plan, smaller_arm: int, target: Interval, failed: Interval, mismatch: bool) -> str | None:
    if mismatch:
        return "The arms' sizes do not fit their probabilities. Look for lost sessions, then start again."
    if smaller_arm < MIN_SESSIONS:
        return f"Each arm needs {MIN_SESSIONS} sessions, and one has {smaller_arm}."
    if target.upper >= 0:
        return f"No fall in the target is proven: {_points(target)}."
    if failed.value >= POINT or failed.upper >= plan.margin:
        return f"The target fell, but first-task failures may have risen: {_points(failed)}."
    return None


def _points(interval: Interval) -> str:
    return f"{interval.value * 100:+.1f} points ({interval.lower * 100:+.1f} to {interval.upper * 100:+.1f})"


def sessions_needed(
    plan: Plan, *, rate: float, gain: float, failure_rate: float, share: float = 0.5, power: float = 0.8
) -> int | None:
    """About how many sessions promote a challenger that cuts the target from `rate` by `gain`.

    The challenger gets `share` of the sessions, and the incumbent what all challengers leave. It is the
    first look at which both bounds clear with probability `power`, if first-task failures stay at
    `failure_rate`. The answer may exceed the plan's limit, and is None beyond ten million.
    """
    rest = 1 - share * plan.challengers
    if not (0 < gain <= rate <= 1 and 0 <= failure_rate <= 1 and 0 < power < 1):
        raise InputError("Rates and power must lie between 0 and 1, and the gain between 0 and the rate.")
    if not min(share, rest) >= ELIGIBLE_FROM:
        raise InputError(f"The incumbent and each challenger need at least {ELIGIBLE_FROM:.0%} of sessions.")
    sessions = np.arange(LOOK_EVERY, LONGEST + 1, LOOK_EVERY, dtype=np.float64)
    enough = sessions * min(share, rest) >= MIN_SESSIONS
    for before, after, room in ((rate, rate - gain, gain), (failure_rate, failure_rate, plan.margin)):
        mean = before + share * (after - before)
        arms = ((before, rest), (after, share))
        variance = sessions * sum((each * (1 - each) + (each - mean) ** 2) / p for each, p in arms)
        enough &= boundary(variance, RHO, plan.alpha) + ndtri(power) * np.sqrt(variance) < sessions * room
    return int(sessions[enough.argmax()]) if enough.any() else None
