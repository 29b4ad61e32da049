"""Makes amounts without bounds fit to estimate: a rare runaway session would decide their mean."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import cost, priced
from netlift_estimator._stats.study import Floats, Ints

CAP_QUANTILE = 0.99
MOST_GRADES = 101
LEAST_PRICED = 0.5
"""Of an arm's sessions. Fewer cannot stand for the rest, as long ones are the likeliest to lack a count."""
NOTABLE_EXCESS = 0.1
"""Of an arm's whole amount."""
_WHOLE = "uncapped "


class Capping(NamedTuple):
    """What the cap does to one arm."""

    cap: float
    above: int
    uncapped: float | None
    taken: float
    """From the plain figure."""
    excess: float
    """The share of the arm's whole amount that lies above the cap."""


def capped(table: SessionTable, component: str, metrics: Sequence[Metric]) -> SessionTable:
    """All arms share one cap, the highest of their own, so none is cut for being dear."""
    outcomes = ChainMap({}, cast(dict[str, Floats], table.outcomes))
    for name in {metric.outcome for metric in metrics if metric.capped} & table.outcomes.keys():
        values, is_cost = outcomes[name].copy(), name == cost.outcome
        known = ~np.isnan(values)
        if component not in table.arms or not known.any() or (not is_cost and _is_scale(values[known])):
            continue
        if is_cost:
            outcomes[priced.outcome] = known.astype(np.float64)
        arms, caps = table.arms[component], []
        for arm in table.arm_names(component):
            own = arms.where(lambda each: each and each.arm == arm)  # noqa: B023
            if (own & known).sum() < max(1, is_cost * LEAST_PRICED * own.sum()):
                values[own] = np.nan
            else:
                caps.append(_cap(np.abs(values[own & known])))
        cap = max(caps, default=0) or np.inf
        outcomes[name], outcomes[_WHOLE + name] = np.clip(values, -cap, cap), values
    return replace(table, outcomes=outcomes)


def _cap(sizes: Floats) -> float:
    """Twice as far above the median as the 99th percentile is, which a light tail does not reach."""
    median, high = np.quantile(sizes, [0.5, CAP_QUANTILE], method="higher")
    return float(2 * high - median)


def _is_scale(values: Floats) -> bool:
    """Like a rating from 1 to 5, it has ends that many sessions reach."""
    top = np.abs(values).max()
    return len(np.unique(values)) <= MOST_GRADES and (np.abs(values) == top).mean() >= 1 - CAP_QUANTILE


def cappings(cohort: Cohort, rows: Ints, metric: Metric) -> dict[int, Capping]:
    """By arm, over `rows`. Empty unless the cohort's table is `capped`."""
    if not (metric.capped and len(rows) and _WHOLE + metric.outcome in cohort.table.outcomes):
        return {}
    counted, whole = cohort.outcome(metric.outcome), cohort.table.outcome(_WHOLE + metric.outcome)
    per: Floats = cohort.outcome(metric.per) if metric.per else np.ones(len(cohort))
    cap, found = float(np.nanmax(np.abs(counted))), {}
    for arm in np.unique(cohort.arm[rows]).tolist():
        own = rows[cohort.arm[rows] == arm]
        total, base = float(whole[own].sum()), float(per[own].sum())
        taken = total - float(counted[own].sum())
        above = int((np.abs(whole[own]) > cap).sum())
        found[arm] = Capping(
            cap, above, total / base if base else None, taken / (base or 1), taken / total if total else 0.0
        )
    return found


def about_caps(cohort: Cohort) -> Iterator[str]:
    for arm, each in cappings(cohort, np.flatnonzero(cohort.knows(cost.columns)), cost).items():
        if each.excess >= NOTABLE_EXCESS:
            yield (
                f"{each.excess:.0%} of what {cohort.arms[arm]} cost lies above the cap, in {each.above:,} "
                "session(s), and is not in its estimate. Look for runaway sessions, and limit their steps."
            )
