"""One agent's sessions before a date against those after it. Nothing was randomised, so nothing is causal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from math import inf, sqrt
from typing import Literal

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.costs import capped
from netlift_estimator._analysis.covariates import LARGEST
from netlift_estimator._analysis.doubts import NOTABLE_RUNAWAYS
from netlift_estimator._analysis.plain import is_rate
from netlift_estimator._analysis.powered import corrected
from netlift_estimator._model.column import Coded, commonest_first
from netlift_estimator._model.ids import is_placeholder
from netlift_estimator._model.metric import Better, Metric, Unit
from netlift_estimator._model.ratings import SCORE, in_words
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import Arms, Feature, SessionTable
from netlift_estimator._model.where import RELEASE
from netlift_estimator._stats.before_after import (
    FEWEST_DAYS,
    FEWEST_SESSIONS,
    Gap,
    Timeline,
    mean_gap,
    quantile_gap,
)
from netlift_estimator._stats.forecast import DAY
from netlift_estimator._stats.study import Floats, Ints, Mask

COMPARED = ("task_completion", "bash_reliability", "correction_share", "cost_per_session", "turn_time_median")
"""Beside the headline and a team's own outcomes."""
SMALL_TEAM = 20
"""Up to so many users are each compared with themselves."""
_USER = "user"
_SIDE = "side"
_BANDS = 4
"""For a covariate that is a number."""
_NOTABLE_SHIFT = 0.2
"""Of the sessions, to other arms."""
_NOTABLE_MISSING, _SURE = 0.1, 2.58

Finding = Literal["beyond", "within", "unknown"]


@dataclass(frozen=True, slots=True)
class Placebo:
    date: str
    gap: float


@dataclass(frozen=True, slots=True)
class Change:
    """One metric across the date. `before` and `after` are for the same mix of sessions."""

    metric: str
    title: str
    unit: Unit
    better: Better | None
    finding: Finding = "unknown"
    """Whether the gap is beyond what other dates show."""
    reason: str | None = None
    """Why that is unknown."""
    before: float | None = None
    after: float | None = None
    gap: float | None = None
    lower: float | None = None
    upper: float | None = None
    sessions: tuple[int, int] = (0, 0)
    other_dates: Sequence[Placebo] = ()
    cap: float | None = None
    above_cap: int = 0
    measure: str = SCORE


@dataclass(frozen=True, slots=True)
class LeftOut:
    undated: int = 0
    young: int = 0
    straddling: int = 0
    one_sided: dict[str, dict[str, int]] = field(default_factory=dict)
    """By what is adjusted for, the sessions of each value that has no match on the other side."""


@dataclass(frozen=True, slots=True)
class BeforeAfter:
    agent: str
    first: str | None
    last: str | None
    """The days of the first and the last session."""
    sessions: tuple[int, int]
    """Before and after, with the one-sided."""
    changes: list[Change]
    """The headline first."""
    left_out: LeftOut
    adjusted_for: Sequence[str] = ()
    not_adjusted_for: Sequence[str] = ()
    arms: Mapping[str, tuple[dict[str, int], dict[str, int]]] = field(default_factory=dict)
    """For each component that changed, its arms' sessions before and after."""


def before_and_after(
    table: SessionTable, at: datetime, metrics: Sequence[Metric], headline: str, *, by_features: bool = False
) -> BeforeAfter:
    """Days are those of the zone of `at`. With `by_features`, the table's features are adjusted for too."""
    [main] = [each for each in metrics if each.name == headline]
    others = [
        each for each in metrics if each is not main and (each.group == "team" or each.name in COMPARED)
    ]
    moment, offset = at.timestamp(), (at.utcoffset() or timedelta(0)).total_seconds()
    dated = np.isfinite(table.start)
    span = [_date((pick(table.start[dated]) + offset) // DAY) if dated.any() else None for pick in (min, max)]
    ready = dated & ~table.young
    straddling = ready & (table.start < moment) & (table.end > moment)
    left_out = LeftOut(int((~dated).sum()), int((dated & table.young).sum()), int(straddling.sum()))
    rows = np.flatnonzero(ready & ~straddling)
    table = table.take(rows[np.argsort(table.start[rows], kind="stable")])
    after = table.start >= moment
    result = BeforeAfter(table.agent, span[0], span[1], _sides(after), [], left_out)
    if not all(result.sessions):
        return replace(result, changes=[_blank(main, _no_side(result))])

    day = ((table.start + offset) // DAY).astype(np.intp)
    matching = _Matching(Timeline(day, after, np.zeros(len(table), dtype=np.intp)))
    for name, factor in _factors(table, by_features):
        matching.add(name, factor)
    table, line = table.take(matching.kept), matching.line.take(matching.kept)
    changes = [_change(table, line, each) for each in (main, *others)]
    changes = [each for each in changes if each.metric == headline or each.reason != _UNRECORDED]
    if matching.confounded:
        reason = f"the {matching.confounded} changed at the same time"
        changes = [_withheld(each, reason) if each.gap is not None else each for each in changes]
    return replace(
        result,
        changes=changes,
        left_out=replace(left_out, one_sided=matching.one_sided),
        adjusted_for=matching.adjusted,
        not_adjusted_for=matching.unadjusted,
        arms=dict(_changed_arms(table, line.after)),
    )


def _date(day: float) -> str:
    epoch = date(1970, 1, 1).toordinal()
    return date.fromordinal(int(min(max(1, epoch + day), date.max.toordinal()))).isoformat()


def _sides(after: Mask) -> tuple[int, int]:
    return int((~after).sum()), int(after.sum())


def _no_side(result: BeforeAfter) -> str:
    if result.first is None:
        return "no session has a date"
    side = "after" if result.sessions[0] else "before"
    return f"no session counts as {side} it, and they run from {result.first} to {result.last}"


def _factors(table: SessionTable, by_features: bool) -> Iterator[tuple[str, Coded[str | None]]]:
    """In the order of their claim to be adjusted for."""
    yield "project", table.project
    yield "task type", table.task_type
    if by_features:
        yield from ((name, _banded(each)) for name, each in table.features.items())
    yield _USER, Coded.of(None if is_placeholder(user) else user for user in table.user.tolist())


def _banded(feature: Feature) -> Coded[str | None]:
    known = feature.numbers[np.isfinite(feature.numbers)]
    tops, few = np.unique(known), True
    if len(tops) > 2 * _BANDS:
        tops, few = np.unique(np.quantile(known, np.arange(1, _BANDS + 1) / _BANDS, method="lower")), False
    names = [f"{'' if few else 'up to '}{top:.10g}" for top in tops]
    bands = np.searchsorted(tops, feature.numbers).tolist()
    pairs = zip(bands, feature.labels.tolist(), strict=True)
    return Coded.of(names[band] if band < len(names) else label for band, label in pairs)


class _Matching:
    """Splits the sessions into ever finer strata, as long as enough of them are on both sides."""

    def __init__(self, line: Timeline) -> None:
        self.line = line
        self.kept: Mask = np.ones(len(line.day), dtype=bool)
        self.adjusted: list[str] = []
        self.unadjusted: list[str] = []
        self.one_sided: dict[str, dict[str, int]] = {}
        self.confounded: str | None = None
        """What has one value before and another after, so that nothing tells how much it matters."""

    def add(self, name: str, factor: Coded[str | None]) -> None:
        line, values = self.line, len(factor.take(self.kept).values)
        if values < 2:
            return
        stratum = np.unique(line.stratum * len(factor.values) + factor.codes, return_inverse=True)[1]
        kept = np.isin(stratum, stratum[line.after]) & np.isin(stratum, stratum[~line.after])
        crowd = name == _USER and values > SMALL_TEAM
        if not crowd and self._serves(kept):
            if lost := factor.take(self.kept & ~kept).map(lambda each: each or "unknown").counts():
                self.one_sided[name] = _ordered(lost)
            self.line, self.kept = replace(line, stratum=stratum), kept
            self.adjusted.append(name)
            return
        cluster = factor.codes
        if name == _USER:
            cluster = np.where(factor.where(bool), cluster, -1 - np.arange(len(cluster)))
        self.line = replace(line, clusters=[*line.clusters, cluster])
        self.unadjusted += [name] * (not crowd)
        sides = (factor.take(self.kept & side).values for side in (line.after, ~line.after))
        if all(len(each) == 1 for each in sides):
            self.confounded = self.confounded or name

    def _serves(self, kept: Mask) -> bool:
        """One side's most is enough: old projects should not spoil the comparison of the present one."""
        if max(kept[side].mean() for side in (self.line.after, ~self.line.after)) < 0.5:
            return False
        return self.line.take(kept).is_enough or not self.line.take(self.kept).is_enough


_UNRECORDED = "no session records it"


def _blank(metric: Metric, reason: str | None = None) -> Change:
    return Change(metric.name, metric.title, metric.unit, metric.better, reason=reason)


def _withheld(change: Change, reason: str) -> Change:
    return replace(change, finding="unknown", reason=reason, lower=None, upper=None)


def _change(table: SessionTable, line: Timeline, metric: Metric) -> Change:
    change, is_share = _blank(metric), False
    if metric.quantile is not None:
        sizes = table.turn_seconds.sizes
        known = rows = sizes > 0
        seconds = table.turn_seconds.items
        gap = quantile_gap(line.take(rows), seconds, sizes[rows], metric.quantile)
    else:
        whole = table.outcome(metric.outcome) - (table.outcome(metric.less.__name__) if metric.less else 0)
        if metric.outcome == SCORE and table.measures:
            whole, measure = _corrected(table, line.after)
            by = "uncorrected" if measure == SCORE else f"by {in_words(measure)}"
            change = replace(change, title=f"{change.title} ({by})", measure=measure)
        per = table.outcome(metric.per) if metric.per else np.ones(len(table))
        known = (np.abs(whole) <= LARGEST) & np.isfinite(per)
        rows = known & ((per > 0) | metric.sunk)
        amount = _capped(table, line.after, metric) if metric.capped else whole
        rows &= np.isfinite(amount)
        if metric.capped and rows.any():
            cap = float(amount[rows].max())
            change = replace(change, cap=cap, above_cap=int((whole[rows] > cap).sum()))
        is_share = metric.unit == "ratio" and is_rate(amount[rows] / np.maximum(per[rows], 1))
        gap = mean_gap(line.take(rows), amount[rows], per[rows], is_share=is_share)
    if gap is None:
        somewhere = rows.any() or (metric.capped and known.any())
        return _blank(metric, _known_for(known, line.after) if somewhere else _UNRECORDED)
    gap = _possible(gap, *((0, 1) if is_share else (-inf if metric.least is None else metric.least, inf)))
    change = _with_gap(change, gap, line.take(rows).take(gap.used))
    if gap.interval and _differently_known(known, line.after):
        return _withheld(change, _known_for(known, line.after))
    if change.above_cap and change.finding == "beyond" and change.gap:
        early, late = (
            (whole - amount)[rows & side].sum() / per[rows & side].sum() for side in (~line.after, line.after)
        )
        if (early - late) / change.gap > NOTABLE_RUNAWAYS:
            return _withheld(change, "the sessions above the cap could outweigh the gap")
    return change


def _by_side(table: SessionTable, after: Mask) -> SessionTable:
    sides: Arms = Coded(after.astype(np.intp), [Assignment("before"), Assignment("after")])
    return replace(table, arms={_SIDE: sides})


def _corrected(table: SessionTable, after: Mask) -> tuple[Floats, str]:
    """Each side's scores by its own sample, and the measure that they then hold for."""
    cohort = corrected(Cohort(_by_side(table, after), _SIDE), np.ones(len(table), bool))
    scores = dict(zip(cohort.table.id, cohort.outcome(SCORE), strict=True))
    return np.array([scores[id] for id in table.id]), cohort.measure


def _capped(table: SessionTable, after: Mask, metric: Metric) -> Floats:
    return capped(_by_side(table, after), _SIDE, [metric]).outcome(metric.outcome)


def _possible(gap: Gap, least: float, most: float) -> Gap:
    """Without the step, the figure would still lie between `least` and `most`."""
    if gap.interval is None:
        return gap
    lowest, highest = min(0, gap.after - most), max(0, gap.after - least)
    return gap._replace(interval=(max(gap.interval[0], lowest), min(gap.interval[1], highest)))


def _with_gap(change: Change, gap: Gap, line: Timeline) -> Change:
    change = replace(
        change,
        before=gap.before,
        after=gap.after,
        gap=gap.after - gap.before,
        sessions=_sides(line.after),
        other_dates=[Placebo(_date(day), value) for day, value in gap.placebos],
    )
    if gap.interval:
        lower, upper = gap.interval
        return replace(
            change, lower=lower, upper=upper, finding="within" if lower <= 0 <= upper else "beyond"
        )
    if line.is_enough:
        return _withheld(change, "there are too few alike sessions to tell how it varies")
    early, late = (_sessions_on_days(line.day[side]) for side in (~line.after, line.after))
    needed = f"{FEWEST_SESSIONS} sessions on {FEWEST_DAYS} days"
    return _withheld(change, f"each side needs {needed}, and there are {early} before and {late} after")


def _sessions_on_days(days: Ints) -> str:
    return f"{len(days):,} on {len(np.unique(days)):,} day(s)"


def _differently_known(known: Mask, after: Mask) -> bool:
    """As where outcomes arrive late, and the slow ones have yet to."""
    shift, share = abs(known[after].mean() - known[~after].mean()), known.mean()
    error = sqrt(share * (1 - share) * sum(1 / count for count in _sides(after)))
    return bool(shift > max(_NOTABLE_MISSING, _SURE * error))


def _known_for(known: Mask, after: Mask) -> str:
    early, late = known[~after].mean(), known[after].mean()
    return f"it is known for {early:.0%} of the sessions before and {late:.0%} of those after"


def _changed_arms(
    table: SessionTable, after: Mask
) -> Iterator[tuple[str, tuple[dict[str, int], dict[str, int]]]]:
    arms = {**table.arms, RELEASE: table.arms.get(RELEASE, table.release)}
    columns = {name: column.map(lambda each: each.arm if each else None) for name, column in arms.items()}
    # Another classifier moves the scores by itself.
    columns.setdefault("classifier", table.classifier)
    for name, column in columns.items():
        early, late = (
            Counter({arm: count for arm, count in column.take(side).counts().items() if arm})
            for side in (~after, after)
        )
        if early and late:
            stayed = sum(min(early[arm] / early.total(), late[arm] / late.total()) for arm in early)
            if 1 - stayed >= _NOTABLE_SHIFT:
                yield name, (_ordered(early), _ordered(late))


def _ordered(counts: Mapping[str, int]) -> dict[str, int]:
    return {name: counts[name] for name in commonest_first(counts)}
