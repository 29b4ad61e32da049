"""Parts of the traffic that were known before the arm was chosen, and those that an arm harms."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from difflib import get_close_matches
from functools import partial
from operator import eq

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.findings import Findings
from netlift_estimator._analysis.scope import Scope
from netlift_estimator._model.column import Coded, commonest_first
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.results import ALL_TASKS, SESSION_SCORE, Estimate, Harm
from netlift_estimator._model.table import SessionTable
from netlift_estimator._model.where import key_of
from netlift_estimator._outcomes.scores import LANGUAGE, TOPIC
from netlift_estimator._stats.forecast import DAY
from netlift_estimator._stats.ranks import ALPHA
from netlift_estimator._stats.refusals import MIN_SESSIONS

MOST_SEGMENTS = 20
MOST_WEEKS = 60
MOST_UNASKED = 5
"""Features that are searched for harm when nobody has named any."""
BANDS = 4
OTHERS = "(others)"
WEEK, TASK_TYPE = "week", "task_type"

Labels = Coded[str | None]


@dataclass(frozen=True, slots=True)
class Segment:
    by: str
    name: str | None
    scope: Scope

    @property
    def estimates(self) -> list[Estimate]:
        return [replace(each, by=self.by, segment=self.name) for each in self.scope.estimates]


def unknown_keys(tables: Sequence[SessionTable], keys: Sequence[str]) -> Iterator[str]:
    """A sentence for each that gives no segments."""
    if not (keys and tables):
        return
    known = {
        key
        for table in tables
        for key, labels in _keys(table).items()
        if list(map(key_of, table.arms)) != [key] and any(labels().values)
    }
    for key in keys:
        if key_of(key) not in known:
            nearest = get_close_matches(key_of(key), known, n=1, cutoff=0)
            yield f"No session has a feature named {key[:60]!r}, so it gives no segments." + "".join(
                f" The nearest is {each!r}, among {', '.join(sorted(known))}." for each in nearest
            )


def segments_of(
    cohort: Cohort, keys: Sequence[str], metrics: Sequence[Metric], *, keep_fits: bool = False
) -> list[Segment]:
    """A key that the cohort's sessions lack gives none."""
    known = {key: labels for key, labels in _keys(cohort.table).items() if key != key_of(cohort.component)}
    metrics = with_score(metrics)
    return [
        segment
        for key in dict.fromkeys(map(key_of, keys))
        if key in known and any((labels := known[key]()).values)
        for segment in _segments(cohort, key, labels, metrics, 1, metrics if keep_fits else ())
    ]


def with_score(metrics: Sequence[Metric]) -> list[Metric]:
    """An effect is measured from its own part's average. The score itself has one zero in every part."""
    effects = [each for each in metrics if each.kind == "effect"]
    return [*metrics, *(replace(each, name=SESSION_SCORE, kind="level", decides=False) for each in effects)]


def labels_by(table: SessionTable, key: str) -> Labels | None:
    """Each session's segment."""
    found = _keys(table).get(key_of(key))
    return _pooled(found(), key_of(key)) if found else None


def unasked_segments(cohort: Cohort, metric: Metric) -> list[Segment]:
    """Those that are large enough, of task types, languages and the team's features that have few values."""
    if len(cohort) < 3 * MIN_SESSIONS:
        return []
    features = cohort.table.features
    own = [
        key_of(name)
        for name in features
        if not name.startswith("message.") and len(np.unique(features[name].numbers)) <= MOST_SEGMENTS
    ]
    known = _keys(cohort.table)
    found: list[list[Segment]] = []
    for key in dict.fromkeys([*own, TASK_TYPE, "language"]):
        if len(found) < MOST_UNASKED and key in known:
            labels = known[key]()
            if max(labels.counts().values()) <= len(cohort) - MIN_SESSIONS:
                found += filter(None, [list(_segments(cohort, key, labels, [metric], 2 * MIN_SESSIONS))])
    return [segment for each in found for segment in each]


def harms(
    segments: Sequence[Segment],
    metric: Metric,
    arm: int,
    rivals: Sequence[int],
    *,
    lasting: bool,
    too: Collection[int] = (),
) -> tuple[Harm, ...]:
    """Where `arm` is worse than a rival, or one of `too` worse than it. The worst come first.

    Every comparison that was made takes its share of the chance of a false alarm, on either side.
    """
    looks = [
        (segment, found, lasting and basis == "randomised", rival)
        for segment in segments
        for basis, found in list(segment.scope.findings.get(metric.name, {}).items())[:1]
        for rival in rivals
        if {arm, rival} <= found.figures.keys()
    ]
    worst: dict[tuple[str, str | None, str], Harm] = {}
    for segment, found, drawn, rival in looks:
        for pair in [(arm, rival), (rival, arm)][: 1 + (rival in too)]:
            if harm := _harm(segment, found, *pair, ALPHA / len(looks), lasting=drawn):
                key = harm.by, harm.segment, harm.arm
                worst[key] = max(worst.get(key, harm), harm, key=_gravity)
    return tuple(sorted(worst.values(), key=_gravity, reverse=True))


def _harm(
    segment: Segment, found: Findings, arm: int, rival: int, alpha: float, *, lasting: bool
) -> Harm | None:
    contrasts, names = found.contrasts, segment.scope.cohort.arms
    if contrasts is None or contrasts.withheld:
        return None
    for valid in dict.fromkeys((lasting, False)):
        gap = contrasts.bounds(arm, rival, alpha, lasting=valid)
        if contrasts.metric.gain(gap).upper < 0:
            sessions = found.sessions[arm] + found.sessions[rival]
            return Harm(segment.by, segment.name, names[arm], names[rival], gap, valid, sessions)
    return None


def _gravity(harm: Harm) -> tuple[bool, float]:
    return harm.always_valid, abs(harm.gap.value)


def _segments(
    cohort: Cohort,
    key: str,
    labels: Labels,
    metrics: Sequence[Metric],
    fewest: int,
    keep: Sequence[Metric] = (),
) -> Iterator[Segment]:
    pooled = _pooled(labels, key)
    for name, count in sorted(pooled.counts().items(), key=lambda each: _order(each[0])):
        if count >= fewest:
            member = pooled.where(partial(eq, name))
            yield Segment(key, name, Scope(cohort, ALL_TASKS, metrics, member=member, keep=keep))


def _pooled(labels: Labels, key: str) -> Labels:
    counts = {name: count for name, count in labels.counts().items() if name is not None}
    kept = set(sorted(counts)[-MOST_WEEKS:] if key == WEEK else commonest_first(counts)[:MOST_SEGMENTS])
    return labels.map(lambda name: name if name is None or name in kept else OTHERS)


def _order(name: str | None) -> tuple[bool, bool, float, str]:
    """Numbers and bands go by their size."""
    try:
        size = float((name or "").partition(" to ")[0])
    except ValueError:
        size = math.inf
    return name is None, name == OTHERS, size if math.isfinite(size) else math.inf, name or ""


def _keys(table: SessionTable) -> dict[str, Callable[[], Labels]]:
    """A team's own feature takes the place of a built-in one of that name."""
    built_in = {
        "project": table.project,
        "release": table.release.map(lambda each: each.arm if each else None),
        TASK_TYPE: table.task_type,
        "user": table.user,
    }
    arms = {name: own.map(lambda each: each.arm if each else None) for name, own in table.arms.items()}
    short = {LANGUAGE: "language", TOPIC: "topic"}
    return (
        {WEEK: partial(_weeks, table)}
        | {
            key_of(name): partial(Coded.map, own, lambda each: each or None)
            for name, own in (built_in | arms).items()
        }
        | {key_of(short.get(name, name)): partial(_labels, table, name) for name in table.features}
    )


def _labels(table: SessionTable, name: str) -> Labels:
    """A number with many values comes in bands of about equal size."""
    feature = table.features[name]
    known = np.isfinite(feature.numbers)
    numbers = feature.numbers[known]
    edges = np.unique(numbers)
    if len(edges) > MOST_SEGMENTS:
        edges = np.unique(np.quantile(numbers, np.arange(1, BANDS + 1) / BANDS, method="lower"))
    band = np.searchsorted(edges, numbers)
    names = [
        " to ".join(dict.fromkeys(f"{each:.12g}" for each in (numbers[band == at].min(), high)))
        for at, high in enumerate(edges.tolist())
    ]
    codes = feature.labels.codes.copy()
    codes[known] = len(feature.labels.values) + band
    return Coded(codes, [*feature.labels.values, *names]).take(np.arange(len(codes)))


def _weeks(table: SessionTable) -> Labels:
    days, codes = np.unique(
        np.where(np.isfinite(table.start), table.start, -1e99) // DAY, return_inverse=True
    )
    return Coded(codes, days.tolist()).map(_monday)


def _monday(days: float) -> str | None:
    """Of the week that holds this day since 1970, in UTC."""
    try:
        day = date(1970, 1, 1) + timedelta(days=days)
        return (day - timedelta(days=day.weekday())).isoformat()
    except OverflowError:
        return None
