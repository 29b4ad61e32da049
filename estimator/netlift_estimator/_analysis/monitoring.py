"""Checks that raise alarms: sample-ratio mismatch, drift, and arms that are worse than the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.plain import bearing_on, is_rate
from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import ALL_TASKS, Drift, Laggard, Report, Split
from netlift_estimator._outcomes.metrics import METRICS, NET_IMPROVEMENT
from netlift_estimator._stats.drift import alarm_level, last_look, shift_at
from netlift_estimator._stats.groups import first_rows, members
from netlift_estimator._stats.mismatch import mismatched
from netlift_estimator._stats.study import Floats, Ints

TASK_MIX = "task_mix"
MOST_TASK_TYPES = 20


def splits(cohort: Cohort, rows: Ints | None = None) -> list[Split]:
    """Each arm's draws against its logged probabilities, among the `rows` that log those of every arm."""
    rows = np.flatnonzero(cohort.randomised) if rows is None else rows
    # A user who keeps an arm was drawn once, even if the probabilities changed since.
    draws, sticky = rows, cohort.sticks[rows]
    if len(kept := rows[sticky]):
        draws = np.concatenate([rows[~sticky], kept[first_rows(cohort.user[kept]) == np.arange(len(kept))]])
    chance, place = cohort.lotteries(draws, range(len(cohort.arms)))
    whole = ~np.isnan(chance.sum(axis=1))
    if not whole.all():
        draws = draws[whole[place]]
        chance, place = cohort.lotteries(draws, range(len(cohort.arms)))
    # Probabilities may be logged rounded, and a third as 0.33 would in time raise an alarm.
    chance /= chance.sum(axis=1, keepdims=True)
    got, times = np.bincount(cohort.arm[draws], minlength=chance.shape[1]), np.bincount(place)
    expected, variance = times @ chance, times @ (chance * (1 - chance))
    drawn = np.flatnonzero(variance > 0)
    if not len(drawn):
        return []
    alarm = mismatched(got - expected, variance, len(drawn))
    # The last column pools the arms that have a probability and not one session.
    offered = {
        arm
        for each in cohort.assignments.take(draws[(chance[:, -1] > 0)[place]]).values
        for arm in each.probabilities or ()
    }
    names = [*cohort.arms, ", ".join(sorted(offered.difference(cohort.arms)))]
    return [
        Split(cohort.agent, cohort.component, names[at], int(got[at]), float(expected[at]), bool(alarm[at]))
        for at in drawn
    ]


def drifts(cohort: Cohort, metrics: Sequence[Metric]) -> list[Drift]:
    """The latest hourly look at each series. `with_alarms` judges them, once all are known."""
    dated = np.flatnonzero(~np.isnan(cohort.time))
    if not len(dated):
        return []
    units = {metric.name: metric.unit for metric in metrics}
    look = last_look(float(cohort.time[dated[-1]]))
    return [
        Drift(
            cohort.agent,
            cohort.component,
            *name,
            shift.before,
            shift.recent,
            shift.p_value,
            look,
            unit=units.get(name[2], "ratio"),
        )
        for name, rows, values in _series(cohort, dated[cohort.time[dated] < look], metrics)
        if (shift := shift_at(look, cohort.time[rows], cohort.user[rows], values))
    ]


def _series(
    cohort: Cohort, rows: Ints, metrics: Sequence[Metric]
) -> Iterator[tuple[tuple[str | None, str, str], Ints, Floats]]:
    """Each series' arm, task type and metric, then its sessions and their values."""
    for metric in metrics:
        # Every series takes from the budget of false alarms, so only the main metrics are watched.
        if metric.kind == "share" or metric.is_detail:
            continue
        known = bearing_on(cohort, rows[cohort.knows([metric.outcome])[rows]], metric)
        for arm, places in zip(cohort.arms, members(cohort.arm[known], len(cohort.arms)), strict=True):
            if len(own := known[places]):
                yield (arm, ALL_TASKS, metric.name), own, cohort.outcome(metric.outcome)[own]
    typed = rows[cohort.table.task_type.where(bool)[rows]]
    types = cohort.table.task_type.take(typed).map(str)
    counts = types.counts()
    for name in commonest_first(counts)[:MOST_TASK_TYPES]:
        yield (None, name, TASK_MIX), typed, types.where(name.__eq__).astype(np.float64)


def with_alarms(report: Report) -> Report:
    """Shares the budget of false alarms among all of the report's series, and warns of each alarm."""
    judged = [replace(each, alarm=each.p_value < alarm_level(len(report.drifts))) for each in report.drifts]
    said = [_about_split(each) for each in report.splits if each.alarm]
    said += [_about_drift(each) for each in judged if each.alarm]
    warnings = [*report.warnings, *dict.fromkeys(said)]
    return replace(report, drifts=judged, laggards=_laggards(report), warnings=warnings)


def _laggards(report: Report) -> list[Laggard]:
    """The 95% margin, stretched to the level at which the drift test raises an alarm."""
    ranked = [
        (each, each.value, each.upper - each.value)
        for each in report.estimates
        if each.headline and each.metric == NET_IMPROVEMENT.name and each.task_type == ALL_TASKS
        if each.better == "higher"
        if each.value is not None and each.upper is not None
    ]
    stretch = ndtri(alarm_level(max(1, len(ranked)))) / ndtri(0.025)
    return [
        Laggard(each.agent, each.component, each.arm, bool(value + stretch * margin < 0))
        for each, value, margin in ranked
    ]


def _about_split(split: Split) -> str:
    return (
        f"{split.agent}: Sample-ratio mismatch: the {split.component} {split.arm} was drawn {split.draws:,} "
        f"times where the logged probabilities imply {split.expected:,.0f}, so no session counts as "
        "randomised. Look for lost sessions or a wrong log."
    )


def _about_drift(drift: Drift) -> str:
    if drift.arm is None:
        subject = f"the share of {drift.task_type} tasks"
    else:
        metric = METRICS.get(drift.metric)
        name = "mean score" if metric is None or metric.kind == "effect" else metric.title.lower()
        subject = f"the {name} of {drift.arm}"
    form = ".1%" if drift.unit == "ratio" and is_rate(np.array([drift.before, drift.recent])) else ".4g"
    return (
        f"{drift.agent}: Drift: {subject} {'rose' if drift.recent > drift.before else 'fell'} from "
        f"{drift.before:{form}} to {drift.recent:{form}} in the latest sessions. Look for what changed."
    )
