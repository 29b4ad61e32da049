"""A sudden rise in any rate of failure, in a tool's time or in a session's cost, by model and tool."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from netlift_estimator._model.column import Coded, Lists
from netlift_estimator._model.results import Watch, Watched
from netlift_estimator._outcomes.activity import UNKNOWN
from netlift_estimator._outcomes.answers import Answer, StandIns
from netlift_estimator._outcomes.tallies import MINUTE, STEPS, Ending, Tallies
from netlift_estimator._stats.drop_test import evidence, evidence_above, evidence_needed
from netlift_estimator._stats.groups import renumbered
from netlift_estimator._stats.study import Floats, Ints, Mask

PERIODS = (10, 60, 360)
"""Minutes. The short one finds a collapse soon, and the long one a smaller rise or one in thin traffic."""
BASELINE = 7 * 24 * 60
FEWEST_USERS = 5
OWN_BASELINE_FROM = 30
"""Users."""
SMALLEST_RISE = 0.05
TOLERABLE = 0.25
DEAD_FROM = 0.5


class _Excess(NamedTuple):
    """An amount is excessive above both a quantile of the usual ones and a multiple of their median."""

    quantile: float
    times_median: float
    smallest_rise: float


_EXCESSES = (_Excess(0.9, 1.5, 0.15), _Excess(0.99, 10, SMALLEST_RISE))
"""The first finds that much of the work has grown, and the second that some has run away."""


class _Rule(NamedTuple):
    borrows: bool
    """A model without a baseline of its own is held to that of all the agent's models."""
    can_be_dead: bool
    """Failing most of the time is an alarm, whatever came before."""
    negligible: float = 0
    """An amount must exceed the usual median by this much."""


_RULES: dict[Watched, _Rule] = {
    "turns": _Rule(borrows=True, can_be_dead=True),
    "model_calls": _Rule(borrows=True, can_be_dead=True),
    "fallbacks": _Rule(borrows=True, can_be_dead=True),
    "tool": _Rule(borrows=True, can_be_dead=False),
    # Models differ widely in how their commands fare, which is for the estimates to show.
    "bash": _Rule(borrows=False, can_be_dead=False),
    "tool_time": _Rule(borrows=True, can_be_dead=False, negligible=0.25),
    "cost": _Rule(borrows=True, can_be_dead=False),
}


class Tallied(NamedTuple):
    """A row for each session."""

    agent: Coded[str]
    user: Ints
    """Numbers below that of the sessions. One without a user has its own."""
    tallies: Lists[Tallies]


@dataclass(frozen=True, slots=True)
class _Counts:
    """A row for each session, minute and ending."""

    ending: Ints
    user: Ints
    age: Ints
    """In minutes. The latest whole minute is 1."""
    ran: Ints
    failed: Ints
    amount: Floats
    """In seconds or dollars, for the watches of those."""

    def take(self, rows: Ints | Mask) -> "_Counts":
        columns = self.ending, self.user, self.age, self.ran, self.failed
        ending, user, age, ran, failed = (each[rows] for each in columns)
        return _Counts(ending, user, age, ran, failed, self.amount[rows])

    def above(self, limit: float | None) -> "_Counts":
        return self if limit is None else replace(self, failed=(self.amount > limit).astype(np.intp))

    def user_count(self) -> int:
        return int(renumbered(self.user).max(initial=-1)) + 1

    def quantiles(self, wanted: list[float]) -> Floats:
        """Each user weighs the same."""
        user = renumbered(self.user)
        weights = 1 / np.bincount(user)[user]
        return np.asarray(np.quantile(self.amount, wanted, method="inverted_cdf", weights=weights))

    def shares(self, rows: Mask) -> Floats:
        """Each user's share of failures, so that one user in a loop counts once."""
        user = renumbered(self.user[rows])
        return np.asarray(np.bincount(user, self.failed[rows]) / np.bincount(user, self.ran[rows]))


def watches(
    sessions: Tallied,
    now: int,
    renames: Mapping[str, Mapping[str, str]] | None = None,
    stand_ins: Mapping[str, StandIns] | None = None,
) -> list[Watch]:
    """For each rate, model and tool in use, the shortest period with an alarm, or else the longest."""
    # Only whole minutes count, so running more often adds no looks.
    look, tallies = now // MINUTE, sessions.tallies.items
    inside, sizes = (tallies.minute < look) & (tallies.minute >= look - BASELINE), sessions.tallies.sizes
    minute, count = tallies.minute[inside], tallies.count[inside]
    user = sessions.user.astype(np.int32).repeat(sizes)[inside]
    endings = (
        Coded(sessions.agent.codes.repeat(sizes)[inside], sessions.agent.values)
        .paired(tallies.ending.take(inside))
        .merged(
            lambda of: (of[0], _settled(of[1], (renames or {}).get(of[0], {}), (stand_ins or {}).get(of[0])))
        )
    )
    rates = endings.merged(lambda of: (of[0], of[1].watch, of[1].tool or ""))
    models = endings.map(lambda of: of[1].model)
    series = Counter(
        each[1] for each in {(agent, of.watch, of.tool or "", of.model) for agent, of in endings.values}
    )
    causes = [ending.cause for _, ending in endings.values]
    failed = np.array([ending.failed for _, ending in endings.values], bool)
    found: list[Watch] = []
    for (agent, watch, tool), own in sorted(rates.groups(), key=lambda each: each[0]):
        age = look - minute[own].astype(np.intp)
        if np.count_nonzero(age <= PERIODS[-1]) < FEWEST_USERS:
            continue
        ending, ran, step = endings.codes[own], count[own].astype(np.intp), STEPS.get(watch, 0)
        counts = _Counts(
            ending,
            user[own].astype(np.intp),
            age,
            np.ones_like(ran) if step else ran,
            ran * failed[ending],
            np.asarray(ran * step, np.float64),
        )
        looks = series[watch] * len(PERIODS) * (len(_EXCESSES) if watch in STEPS else 1)
        rate = _Rate(agent, watch, tool or None, causes, evidence_needed(looks))
        found += rate.watches(counts, dict(models.take(own).merged(lambda model: model).groups()))
    # Most agents have no gateway that could fall back.
    return [each for each in found if each.watch != "fallbacks" or each.recent or each.before]


def _settled(ending: Ending | Answer, names: Mapping[str, str], stand_ins: StandIns | None) -> Ending:
    if isinstance(ending, Answer):
        other = stand_ins.of(ending) if stand_ins else None
        ending = Ending("fallbacks", ending.wanted, None, bool(other), other and names.get(other, other))
    return ending._replace(model=ending.model and names.get(ending.model, ending.model))


@dataclass(frozen=True, slots=True)
class _Rate:
    """One rate of one agent, over all of its models."""

    agent: str
    watch: Watched
    tool: str | None
    causes: list[str | None]
    """By ending."""
    needed: float

    def watches(self, everyone: _Counts, rows_of: Mapping[str | None, Ints]) -> Iterator[Watch]:
        usual = {minutes: everyone.shares(everyone.age > minutes) for minutes in PERIODS}
        busy = len(everyone.shares(everyone.age <= PERIODS[0])) >= FEWEST_USERS
        for model in sorted(rows_of, key=lambda model: model or ""):
            own = everyone.take(rows_of[model])
            if self.watch in STEPS:
                looks = [self._look_at_amounts(model, own, minutes, everyone) for minutes in PERIODS]
            else:
                if model is None:
                    # Work that fails early names no model, so such failures are a share of all work.
                    failed = np.zeros_like(everyone.failed)
                    failed[rows_of[None]] = own.failed
                    own = replace(everyone, failed=failed)
                looks = [self._look(model, own, minutes, usual[minutes]) for minutes in PERIODS]
            if (found := _telling(list(filter(None, looks)))) and not (busy and _is_withdrawn(own, found)):
                yield found

    def _look_at_amounts(
        self, model: str | None, own: _Counts, minutes: int, everyone: _Counts
    ) -> Watch | None:
        recent, before = own.take(own.age <= minutes), own.take(own.age > minutes)
        if (users := recent.user_count()) < FEWEST_USERS:
            return None
        if before.user_count() < OWN_BASELINE_FROM:
            before = everyone.take(everyone.age > minutes)
        if before.user_count() < OWN_BASELINE_FROM:
            return None
        median, *highs = before.quantiles([0.5, *(each.quantile for each in _EXCESSES)]).tolist()
        found = []
        for excess, high in zip(_EXCESSES, highs, strict=True):
            limit = _limit(self.watch, excess, median, high)
            were, are = (each.above(limit).shares(each.age > 0) for each in (before, recent))
            was, is_now = float(were.mean()), float(are.mean())
            risen = is_now - was >= excess.smallest_rise and evidence(were, are) > self.needed
            subject = self.agent, self.watch, model or UNKNOWN, self.tool
            found.append(Watch(*subject, was, is_now, users, minutes, risen, limit=limit))
        return max(found, key=lambda each: each.alarm)

    def _look(self, model: str | None, own: _Counts, minutes: int, usual: Floats) -> Watch | None:
        rule, latest = _RULES[self.watch], own.age <= minutes
        if len(recent := own.shares(latest)) < FEWEST_USERS:
            return None
        before = own.shares(~latest)
        if rule.borrows and len(before) < OWN_BASELINE_FROM:
            before = usual
        was, is_now = float(before.mean()) if len(before) >= FEWEST_USERS else None, float(recent.mean())
        if was is None and not rule.can_be_dead:
            return None
        risen = was is not None and is_now - was >= SMALLEST_RISE and evidence(before, recent) > self.needed
        dead = rule.can_be_dead and is_now >= DEAD_FROM and evidence_above(TOLERABLE, recent) > self.needed
        cause = self._cause(own.take(latest & (own.failed > 0)))
        subject = self.agent, self.watch, model or UNKNOWN, self.tool
        return Watch(*subject, was, is_now, len(recent), minutes, risen or dead, cause)

    def _cause(self, failures: _Counts) -> str | None:
        """The one that the most users met."""
        met = Counter(self.causes[at] for at, _ in set(zip(failures.ending, failures.user, strict=True)))
        return min(met, key=lambda cause: (-met[cause], cause or ""), default=None)


def usual_limit(amounts: Floats, watch: Watched) -> float:
    """What a watch would count as excessive, if these were the week before."""
    median, high = np.quantile(amounts, [0.5, _EXCESSES[0].quantile]).tolist()
    return _limit(watch, _EXCESSES[0], median, high)


def _limit(watch: Watched, excess: _Excess, median: float, high: float) -> float:
    return max(high, excess.times_median * median, median + _RULES[watch].negligible)


def _telling(looks: list[Watch]) -> Watch | None:
    """`looks` are the shortest period's first."""
    for at, watch in enumerate(looks):
        if watch.alarm and watch.watch == "cost":
            # The latest sessions have yet to spend what they will, and so show no recovery.
            return watch
        if watch.alarm:
            normal = watch.before or 0.0
            if _RULES[watch.watch].can_be_dead and watch.recent >= DEAD_FROM:
                normal = min(normal, TOLERABLE)
            # A long period remembers an outage for hours after its end.
            return next((each for each in looks[:at] if each.recent < (normal + watch.recent) / 2), watch)
    return looks[-1] if looks else None


def _is_withdrawn(own: _Counts, watch: Watch) -> bool:
    """A model that was taken out of use cannot show a recovery. It is silent for ten times its usual gap."""
    if not watch.alarm or watch.watch == "cost":
        return False
    ages = own.age[(own.age <= watch.recent_minutes) & (own.above(watch.limit).failed > 0)]
    return bool(own.age.min() > max(PERIODS[0], 10 * np.ptp(ages) / watch.recent_users))
