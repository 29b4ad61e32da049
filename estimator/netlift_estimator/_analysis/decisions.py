"""Whether a test of arms is decided, however often one looks, and if not, how long it has left."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from netlift_estimator._analysis.experiments import Test
from netlift_estimator._model.experiment import Difference, ExperimentStatus, forecast_sentence
from netlift_estimator._model.results import ALL_TASKS, DOUBTS, Estimate
from netlift_estimator._model.table import SessionTable
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._stats.forecast import FEWEST, RECENT, forecast, pace_of
from netlift_estimator._stats.promotion import Hurdle, Plan
from netlift_estimator._stats.sequential import RHO, boundary

MARGIN = Plan().margin
"""Arms that are closer than this are as good as each other."""
PLANNED_GAP = 0.05
_WAITING = frozenset({"few_sessions", "few_users", "too_young", "nothing_to_compare", "no_variation"})


def status_of(
    table: SessionTable, component: str, test: Test, estimates: Iterable[Estimate]
) -> ExperimentStatus:
    """`estimates` are of this test's sessions."""
    drawn = [
        each
        for each in estimates
        if (each.metric, each.task_type, each.basis) == (NET_IMPROVEMENT.name, ALL_TASKS, "randomised")
    ]
    ranked = sorted((each for each in drawn if each.value is not None), key=lambda each: -(each.value or 0))
    latest = table.arms[component][
        int(np.argmax(np.where(test.members, np.nan_to_num(table.start), -np.inf)))
    ]
    offered = {arm for arm, chance in ((latest and latest.probabilities) or {}).items() if chance}
    missing = sorted(offered - {each.arm for each in ranked})
    dated = bool(np.isfinite(table.start[test.members]).all())
    status = ExperimentStatus(
        agent=table.agent,
        component=component,
        id=test.name,
        decision="running",
        reason="",
        sessions=int((test.members & ~table.young).sum()),
        began=test.first if dated else None,
        ended=test.last if test.ended else None,
        arms=(*(each.arm for each in ranked), *missing),
    )
    if len(ranked) > 1:
        status = _judged(status, ranked, complete=not missing)
    if status.decision != "running":
        return status
    if test.ended and not (test.members & table.young).any():
        return replace(status, decision="stopped", reason=f"It ended undecided. {status.reason}".strip())
    if test.ended:
        return replace(status, reason=f"{status.reason} Its last sessions have yet to count.".strip())
    held_up = [each for each in drawn if each.arm in missing and each.refusal not in _WAITING]
    if held_up or (status.sessions and not drawn) or any(DOUBTS.keys() & each.caveats for each in ranked):
        return replace(status, reason=f"{status.reason} The report's warnings stand in its way.".strip())
    return _with_forecast(status, table, test, [] if missing else ranked)


def _judged(status: ExperimentStatus, ranked: list[Estimate], *, complete: bool) -> ExperimentStatus:
    leader, sessions = ranked[0], sum(each.sessions for each in ranked)
    gaps = [_gap(leader, rival, sessions) for rival in ranked[1:]]
    gap, (first, second) = gaps[0], status.arms[:2]
    figures = f"{gap.value * 100:.1f} points ({gap.lower * 100:+.1f} to {gap.upper * 100:+.1f})"
    status = replace(status, gap=gap, reason=f"{first} leads {second} by {figures}.")
    if complete and leader.rank_upper == 1 and all(each.lower > 0 for each in gaps):
        return replace(status, decision="won", reason=f"{first} won. It beats {second} by {figures}.")
    if complete and gap.upper < MARGIN and all(each.lower > -MARGIN for each in gaps):
        reason = f"{first} and {second} are within {MARGIN * 100:.0f} points of each other. {status.reason}"
        return replace(status, decision="futile", reason=reason)
    return status


def _errors(leader: Estimate, rival: Estimate) -> tuple[float, float]:
    """Of their gap, downwards and upwards. Adding the errors is exact for two arms, and else safe."""
    own, other = leader.value or 0, rival.value or 0
    down = own - (leader.lower or 0) + (rival.upper or 0) - other
    up = (leader.upper or 0) - own + other - (rival.lower or 0)
    return down / float(ndtri(0.975)), up / float(ndtri(0.975))


def _gap(leader: Estimate, rival: Estimate, sessions: int) -> Difference:
    value = (leader.value or 0) - (rival.value or 0)
    down, up = (
        float(boundary((error * sessions) ** 2, RHO, Plan().alpha)) / sessions
        for error in _errors(leader, rival)
    )
    return Difference(value, value - down, value + up)


def _with_forecast(
    status: ExperimentStatus, table: SessionTable, test: Test, ranked: list[Estimate]
) -> ExperimentStatus:
    scores = table.outcome(NET_IMPROVEMENT.outcome)
    scored = test.members & np.isfinite(scores)
    recent = table.start[scored & (table.start >= test.last - RECENT)]
    if len(recent) < FEWEST or not np.ptp(scores[scored]):
        return replace(
            status, reason=status.reason or "It has too few sessions to say how long it will take."
        )
    pace = pace_of(recent.tolist(), float(np.nanmax(table.start)))
    if status.gap and ranked:
        counted, gap = sum(each.sessions for each in ranked), status.gap.value
        # What a session of an even split would have to vary by, to give this error.
        variance = _errors(*ranked[:2])[0] ** 2 * counted / 4
        endings = [Hurdle(variance, gap)], [Hurdle(variance, -gap, MARGIN)]
        found, premise = forecast(endings, pace, counted=counted), "the gap so far holds"
    else:
        variance = float(scores[scored].var()) * max(1, len(status.arms) / 2)
        found = forecast([[Hurdle(variance, PLANNED_GAP)]], pace)
        premise = f"the arms are {PLANNED_GAP * 100:.0f} points apart"
    if found.days is None:
        return replace(
            status, reason=f"{status.reason} No number of sessions is likely to decide it.".strip()
        )
    said = forecast_sentence(found.days, pace, premise)
    return replace(
        status, reason=status.reason or "It has no estimate yet.", days_left=found.days, forecast=said
    )
