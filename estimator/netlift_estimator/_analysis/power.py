"""What randomising would buy an agent that does not yet, at its recent traffic."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil, isfinite, sqrt

import numpy as np
from scipy.special import ndtri

from netlift_estimator._analysis.cohort import SESSIONS_PER_USER
from netlift_estimator._analysis.plain import is_rate
from netlift_estimator._model.metrics import NET_IMPROVEMENT
from netlift_estimator._model.row import SessionRow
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


def outlooks(rows: Sequence[SessionRow], skip: Collection[str] = ()) -> list[str]:
    """A sentence for each agent that randomises nothing, except those in `skip`."""
    agents = defaultdict(list)
    for row in rows:
        if row.agent not in skip:
            agents[row.agent].append(row)
    return [
        f"{agent}: {_sentence(found)}"
        for agent, own in sorted(agents.items())
        if not any(each.probabilities for row in own for each in row.assignments.values())
        and (found := outlook(own))
    ]


def outlook(rows: Sequence[SessionRow]) -> Outlook | None:
    scored = sorted(
        (row.start, row.user or "", row.outcomes[NET_IMPROVEMENT.outcome])
        for row in rows
        if row.start is not None and isfinite(row.start + row.outcomes.get(NET_IMPROVEMENT.outcome, np.nan))
    )
    if len(scored) < FEWEST:
        return None
    last = scored[-1][0]
    recent = [each for each in scored if each[0] >= min(last - RECENT, scored[-FEWEST][0])]
    scores = np.array([score for _, _, score in scored])
    if last - recent[0][0] < DAY or not np.ptp(scores):
        return None
    pace = (len(recent) - 1) / (last - recent[0][0]) * 7 * DAY
    named = [user for _, user, _ in recent if user]
    counts = np.append(np.unique(named, return_counts=True)[1], np.ones(len(recent) - len(named)))
    weekly = counts.astype(np.float64) * pace / len(recent)

    first = ceil(2 * MIN_SESSIONS / pace)
    spread = 2 * float(ndtri(0.975) * scores.std(ddof=1))
    waits = [weeks for weeks in (first, 2 * first, 4 * first) if weeks <= LONGEST_WAIT]
    margins = {weeks: spread / sqrt(_counted(weekly * weeks)) for weeks in waits}
    return Outlook(pace, margins, is_rate(scores))


def _counted(by_user: Floats) -> float:
    """The cap on a user's sessions is lifted for a small team."""
    capped = np.minimum(by_user, SESSIONS_PER_USER)
    return float((by_user if effective_size(capped) < MIN_USERS else capped).sum())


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
