"""The answer in a sentence, which is never stronger than its evidence."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from netlift_estimator._analysis.absences import missing_shares
from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.costs import cappings
from netlift_estimator._analysis.leads import Lead, lead_of
from netlift_estimator._analysis.powered import about_measure
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._analysis.segments import Segment, harms, unasked_segments
from netlift_estimator._model.metric import Difference, Metric
from netlift_estimator._model.results import (
    DOUBTS,
    FALLBACKS,
    LOST_SESSIONS,
    RUNAWAYS,
    UNEQUALLY_MISSING,
    WITHHOLDING,
    Basis,
    Harm,
    Standing,
    Verdict,
)
from netlift_estimator._model.units import gap_in, in_unit, range_in, size_in
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._stats.refusals import MIN_SESSIONS

MOST_NAMED = 3
ONLY_OBJECTIONS = (
    "Users who give up in silence would look the same. netlift.outcome() or netlift.feedback() would tell."
)
_UNPRICED = (
    "The rest may not be alike. Record each call's tokens, and give the missing prices with --models FILE."
)
_UNRANDOMISED = "This was not randomised, so a cause that is not recorded could explain the gap."
_PARTLY = "Only some of this was randomised, so a cause that is not recorded could explain the gap."
_UNFIT = "The sessions do not fit their logged probabilities, so they do not count as randomised."
_MOVING = (
    "The test may have begun before this period, whose start moves on. For a verdict that survives daily "
    "looks, give --since the date on which it began."
)


def verdict_of(
    scope: Scope, metric: Metric, cut: float | None = None, segments: Sequence[Segment] | None = None
) -> Verdict:
    """Without `segments`, harm is looked for in those that come to hand."""
    found, cohort = _verdict(scope, metric, cut, segments), scope.cohort
    text = " ".join([found.text, *about_measure(cohort, metric)])
    return replace(found, text=text, measure=cohort.measure if cohort.corrects(metric) else found.measure)


def _verdict(scope: Scope, metric: Metric, cut: float | None, segments: Sequence[Segment] | None) -> Verdict:
    cohort = scope.cohort
    about = cohort.agent, cohort.component, metric.name
    if (lead := lead_of(scope, metric, cut)) is None:
        if fault := withholding(scope, metric, ()):
            return Verdict(
                *about, None, f"No verdict{subject(metric)}. {fault}", "withheld", unit=metric.unit
            )
        return Verdict(*about, None, _without_lead(scope, metric), "none", unit=metric.unit)
    standing, sessions = _standing(lead), sum(lead.sessions[arm] for arm in lead.arms)
    if standing == "withheld":
        text = f"No verdict{subject(metric)}. {withholding(scope, metric, lead.contrasts.caveats)}"
        return Verdict(*about, None, text, standing, unit=metric.unit, basis=lead.basis, sessions=sessions)
    harmed: tuple[Harm, ...] = ()
    if standing != "undirected":
        scope.forget()
        searched = unasked_segments(cohort, metric) if segments is None else segments
        harmed = harms(
            searched, metric, lead.arms[0], lead.arms[1:], lasting=lead.lasting, too=lead.rivals[:1]
        )
    leader, runner_up = (cohort.arms[arm] for arm in lead.arms[:2])
    sentences = [
        *_finding(cohort, metric, lead, standing),
        *about_harm(harmed, metric, leader),
        *_left_out([name for arm, name in enumerate(cohort.arms) if arm not in lead.arms], standing),
        *about_direction(metric),
        *about_cap(cohort, metric, lead.arms),
        *about_looks(
            lead.basis, lead.contrasts.caveats, lasting=lead.lasting, partly=bool(cohort.randomised.any())
        ),
    ]
    return Verdict(
        *about,
        leader if standing == "best" else None,
        " ".join(sentences),
        standing,
        leader,
        runner_up,
        lead.gaps[0],
        metric.unit,
        lead.basis,
        lead.lasting,
        sessions,
        harmed,
    )


def _standing(lead: Lead) -> Standing:
    if not lead.is_clear and not set(WITHHOLDING).isdisjoint(lead.contrasts.caveats):
        return "withheld"
    if lead.contrasts.metric.better is None:
        return "undirected"
    if not lead.is_clear:
        return "undecided"
    return "fewer_objections" if lead.only_objections else "best" if lead.lasting else "ahead"


def _finding(cohort: Cohort, metric: Metric, lead: Lead, standing: Standing) -> Iterator[str]:
    leader, runner_up = (cohort.arms[arm] for arm in lead.arms[:2])
    on, gain = subject(metric), lead.gains[0]
    gap = f"{size_in(gain.value, metric.unit)} ({interval_words(gain, metric, lasting=lead.lasting)})"
    if standing == "best":
        yield f"{leader} is clearly the best{on}. It beats {runner_up} by {gap}."
    elif standing == "ahead":
        yield f"{leader} is ahead{on}. It leads {runner_up} by {gap}."
    elif standing == "fewer_objections":
        yield (
            f"{leader} draws fewer objections than {runner_up}, with no more acceptance or outcomes to show "
            f"for it. That gives it a lead of {gap}. {ONLY_OBJECTIONS}"
        )
    elif standing == "undirected":
        cure = "--better higher or lower" + ", or set it for the outcome" * (metric.group == "team")
        yield (
            f"No verdict{on}, as nobody has said which way is better. {leader} is the highest, above "
            f"{runner_up} by {gap}. Give {cure}."
        )
    else:
        rivals = [cohort.arms[arm] for arm in lead.rivals]
        named = " or ".join(rivals) if 0 < len(rivals) <= MOST_NAMED else "another"
        yield f"{leader} leads{on}, but {named} could be as good."
        causes = [each for each in lead.contrasts.caveats if each in DOUBTS]
        if any(RUNAWAYS in lead.contrasts.doubts_about(lead.arms[0], each) for each in lead.rivals):
            causes.append(RUNAWAYS)
        yield from (DOUBTS[each] for each in dict.fromkeys(causes))
        yield f"The gap to {runner_up} is {gap}."


def about_harm(harmed: Sequence[Harm], metric: Metric, leader: str) -> Iterator[str]:
    for arm in sorted({each.arm for each in harmed}, key=lambda arm: arm != leader):
        own = [each for each in harmed if each.arm == arm]
        yield f"{'But ' * (arm == leader)}{arm} {harm_words(own, metric, named=True)}."


def _without_lead(scope: Scope, metric: Metric) -> str:
    own = [each for each in scope.estimates if each.metric == metric.name and each.headline]
    opening = f"No verdict{subject(metric)} yet."
    if not own:
        return f"{opening} No session that counts has it."
    needed = f"It needs {two_arms(scope.cohort.component)} with {MIN_SESSIONS} sessions each, on like work."
    if len(own) == 1:
        return f"{opening} {needed} There is only {own[0].arm}."
    refused = (each for each in own if each.refused)
    nearest = max(
        refused, key=lambda each: (each.refusal != "nothing_to_compare", each.sessions), default=None
    )
    return f"{opening} {needed}" + (f" {nearest.arm}: {nearest.refused}" if nearest else "")


def two_arms(component: str) -> str:
    return "two models" if component == "model" else f"two values of {component}"


def _left_out(arms: Sequence[str], standing: Standing) -> Iterator[str]:
    """An arm without an estimate has not been beaten."""
    if arms and standing in ("best", "ahead"):
        named = f"{arms[0]}, which has no" if len(arms) == 1 else f"{len(arms)} arms without an"
        yield f"That leaves out {named} estimate."


def subject(metric: Metric) -> str:
    """A team's own names keep their letter case."""
    if metric.title == NET_IMPROVEMENT.title:
        return ""
    return (
        f" on {metric.title if metric.group == 'team' or metric.kind == 'effect' else metric.title.lower()}"
    )


def interval_words(gap: Difference, metric: Metric, *, lasting: bool) -> str:
    kind = "always-valid" if lasting else "one-look"
    return f"{kind} interval {range_in(gap.lower, gap.upper, metric.unit, signed=True)}"


def withholding(scope: Scope, metric: Metric, caveats: Collection[str]) -> str:
    """What is wrong with the data, if that could overturn any lead."""
    if not scope.is_unequally_missing(metric):
        return " ".join(DOUBTS[each] for each in (LOST_SESSIONS, FALLBACKS) if each in caveats)
    found = missing_shares(scope.cohort, *scope.with_and_without(metric))
    ends = sorted({pick(found, key=found.__getitem__) for pick in (min, max)})
    shares = (f"{found[arm][0]:.0%} of {scope.cohort.arms[arm]}'s" for arm in ends)
    cure = _UNPRICED if metric.group == "cost" else DOUBTS[UNEQUALLY_MISSING]
    return f"It is missing for {' and '.join(shares)} sessions. {cure}"


def harm_words(harmed: Sequence[Harm], metric: Metric, *, named: bool) -> str:
    """Follows the arm's name. With `named`, each rival is too."""
    parts = [
        f"{'is' if each.always_valid else 'looks'} worse{f' than {each.against}' * named} for "
        f"{segment_name(each.by, each.segment)} ({gap_in(each.gap.value, metric.unit)}, "
        f"{interval_words(each.gap, metric, lasting=each.always_valid)})"
        for each in harmed[:MOST_NAMED]
    ]
    hidden = len(harmed) - MOST_NAMED
    return " and ".join(parts) + (f", as in {hidden} more segment(s)" if hidden > 0 else "")


def segment_name(by: str, segment: str | None) -> str:
    return f"sessions without {by}" if segment is None else f"{by}={segment}"


def about_direction(metric: Metric) -> Iterator[str]:
    if metric.assumed:
        yield "Higher is taken as better (--better lower reverses that)."


def about_cap(cohort: Cohort, metric: Metric, arms: Sequence[int]) -> Iterator[str]:
    found = cappings(cohort, np.flatnonzero(cohort.knows(metric.columns)), metric)
    if own := {cohort.arms[arm]: found[arm] for arm in arms if arm in found}:
        cap = in_unit(next(iter(own.values())).cap, metric.unit)
        above = ", ".join(f"{each.above:,} of {arm}" for arm, each in own.items() if each.above)
        yield (
            f"This is about the mean with each session capped at {cap}, and says nothing of rarer, larger "
            f"ones. Sessions above the cap: {above or 'none'}."
        )


def about_looks(
    basis: Basis, caveats: Collection[str], *, lasting: bool, partly: bool = False
) -> Iterator[str]:
    """Why the interval is for one look only. `partly` if some of the sessions were randomised."""
    unrandomised = _PARTLY if partly else _UNRANDOMISED
    if not lasting:
        yield _UNFIT if LOST_SESSIONS in caveats else _MOVING if basis == "randomised" else unrandomised
