"""Plain rates by project or week, for teams with too few sessions for a causal estimate."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from netlift_estimator._analysis.cohort import Cohort, cohorts_of
from netlift_estimator._analysis.findings import THESE_USERS_ONLY
from netlift_estimator._analysis.plain import bearing_on, plain_rates, sessions_by_arm
from netlift_estimator._model.metrics import NET_IMPROVEMENT, Metric
from netlift_estimator._model.results import SESSION_SCORE, GroupRate
from netlift_estimator._model.row import SessionRow


def _week(row: SessionRow) -> str | None:
    """The date of its Monday, in UTC."""
    try:
        day = date(1970, 1, 1) + timedelta(seconds=row.start) if row.start is not None else None
    except (OverflowError, ValueError):
        return None
    return None if day is None else (day - timedelta(days=day.weekday())).isoformat()


GROUPS: dict[str, Callable[[SessionRow], str | None]] = {"project": lambda row: row.project, "week": _week}


def break_down(rows: Sequence[SessionRow], by: str, metrics: Sequence[Metric]) -> list[GroupRate]:
    """Net improvement gives way to the score itself: the arms' average would differ from group to group."""
    plain = [replace(m, name=SESSION_SCORE, kind="level") if m is NET_IMPROVEMENT else m for m in metrics]
    return [rate for cohort in cohorts_of(rows) for rate in _rates(cohort, GROUPS[by], plain)]


def _rates(
    cohort: Cohort, group_of: Callable[[SessionRow], str | None], metrics: Sequence[Metric]
) -> Iterator[GroupRate]:
    groups: defaultdict[str | None, list[int]] = defaultdict(list)
    for at, row in enumerate(cohort.rows):
        groups[group_of(row) or None].append(at)
    known = [cohort.knows(filter(None, (metric.outcome, metric.per))) for metric in metrics]
    for group in sorted(groups, key=lambda name: (name is None, name)):
        members = np.array(groups[group], dtype=np.intp)
        for metric, mask in zip(metrics, known, strict=True):
            rows = members[mask[members]]
            sessions = sessions_by_arm(cohort, bearing_on(cohort, rows, metric))
            for arm, rate in plain_rates(cohort, rows, metric).items():
                yield GroupRate(
                    cohort.agent,
                    cohort.component,
                    group,
                    cohort.arms[arm],
                    metric.name,
                    rate.value,
                    rate.lower,
                    rate.upper,
                    sessions[arm],
                    (THESE_USERS_ONLY,) * bool(rate.these_users_only),
                )
