"""What randomising would buy an agent that does not yet, at its recent traffic."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt

import numpy as np
from scipy.special import ndtri

from netlift_estimator._analysis.plain import is_rate
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._stats.importance import SESSIONS_PER_USER, small_team_cap
from netlift_estimator._stats.refusals import MIN_SESSIONS, MIN_USERS
from netlift_estimator._stats.study import Floats, effective_size

DAY = 86_400
RECENT = 28 * DAY
FEWEST = 10
"""With fewer sessions, neither the pace nor the spread is known well enough to say anything."""
LONGEST_WAIT = 52


@dataclass(frozen=True, slots=True)
class Outlook:
    sessions_per_week: float
    margins: dict[int, float]
    """By weeks of an even split between two arms, half the width of the interval for their gap."""
    in_points: bool


def outlooks(
    tables: Sequence[SessionTable], skip: Collection[str] = (), *, in_points: bool = True
) -> list[str]:
    """A sentence for each agent that randomises nothing, except those in `skip`."""
    return [
        f"{table.agent}: {_sentence(found if in_points else replace(found, in_points=False))}"
        for table in (each.view(~each.young) for each in tables if each.agent not in skip)
        if not any(each and each.probabilities for column in table.arms.values() for each in column.values)
        and (found := outlook(table))
    ]


def outlook(table: SessionTable) -> Outlook | None:
    scores = table.outcome(NET_IMPROVEMENT.outcome)
    scored = np.flatnonzero(np.isfinite(table.start) & np.isfinite(scores))
    if len(scored) < FEWEST:
        return None
    starts, scores = table.start[scored], scores[scored]
    last = float(starts.max())
    recent = scored[starts >= min(last - RECENT, np.sort(starts)[-FEWEST])]
    length = last - float(table.start[recent].min())
    if length < DAY or not np.ptp(scores):
        return None
    pace = (len(recent) - 1) / length * 7 * DAY
    named = recent[table.user.where(bool)[recent]]
    own = np.unique(table.user.codes[named], return_counts=True)[1]
    counts = np.append(own, np.ones(len(recent) - len(named)))
    weekly = counts.astype(np.float64) * pace / len(recent)

    first = ceil(2 * MIN_SESSIONS / pace)
    spread = 2 * float(ndtri(0.975) * scores.std(ddof=1))
    waits = [weeks for weeks in (first, 2 * first, 4 * first) if weeks <= LONGEST_WAIT]
    margins = {weeks: spread / sqrt(_effective(weekly * weeks, len(own))) for weeks in waits}
    return Outlook(pace, margins, is_rate(scores))


def _effective(by_user: Floats, named: int) -> float:
    """What the sessions are worth once each user's weight is capped. The `named` users come first."""
    capped = np.minimum(by_user, SESSIONS_PER_USER)
    if effective_size(capped) < MIN_USERS:
        capped = np.minimum(by_user, small_team_cap(by_user[:named]))
    return float(capped.sum() ** 2 / (capped**2 / by_user).sum())


def _sentence(found: Outlook) -> str:
    pace = found.sessions_per_week
    opening = f"At {f'{pace:,.0f}' if pace >= 10 else f'{pace:.2g}'} scored sessions a week, randomising"
    if not found.margins:
        return (
            f"{opening} would take over a year to reach the {2 * MIN_SESSIONS} that two arms need. "
            "Pool more people's sessions, or go by the plain rates."
        )
    steps = [
        f"±{f'{margin * 100:.1f} points' if found.in_points else f'{margin:.2g}'} after {weeks} "
        f"{'week' if weeks == 1 else 'weeks'}"
        for weeks, margin in found.margins.items()
    ]
    return f"{opening} each session between two arms would measure their gap to about {', '.join(steps)}."
