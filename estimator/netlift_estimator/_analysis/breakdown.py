"""Plain rates by project, release or week, for teams with too few sessions for a causal estimate."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.findings import THESE_USERS_ONLY
from netlift_estimator._analysis.plain import bearing_on, plain_rates, sessions_by_arm
from netlift_estimator._model.column import Coded
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import SESSION_SCORE, GroupRate
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT, switched

_DAY = 86_400


def _weeks(table: SessionTable) -> Coded[str | None]:
    days, codes = np.unique(
        np.where(np.isfinite(table.start), table.start, -1e99) // _DAY, return_inverse=True
    )
    return Coded(codes, days.tolist()).map(_monday)


def _monday(days: float) -> str | None:
    """Of the week that holds this day since 1970, in UTC."""
    try:
        day = date(1970, 1, 1) + timedelta(days=days)
        return (day - timedelta(days=day.weekday())).isoformat()
    except OverflowError:
        return None


Grouping = Callable[[SessionTable], Coded[str | None]]
GROUPINGS: dict[str, Grouping] = {
    "project": lambda table: table.project,
    "release": lambda table: table.release.map(lambda each: each.arm if each else None),
    "week": _weeks,
}


def break_down(tables: Sequence[SessionTable], by: str, metrics: Sequence[Metric]) -> list[GroupRate]:
    """Net improvement gives way to the score itself: the arms' average would differ from group to group."""
    plain = [replace(m, name=SESSION_SCORE, kind="level") if m is NET_IMPROVEMENT else m for m in metrics]
    plain = [metric for metric in plain if metric is not switched]
    return [
        rate
        for table in map(SessionTable.settled, tables)
        for component in table.arms
        for rate in _rates(Cohort(table, component), GROUPINGS[by], plain)
    ]


def _rates(cohort: Cohort, grouping: Grouping, metrics: Sequence[Metric]) -> Iterator[GroupRate]:
    groups: defaultdict[str | None, list[int]] = defaultdict(list)
    for at, group in enumerate(grouping(cohort.table).tolist()):
        groups[group or None].append(at)
    known = [cohort.knows(metric.columns) for metric in metrics]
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
