"""Sessions' failures, added up and ranked."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from netlift_estimator._failures.corrections import OTHER
from netlift_estimator._failures.costs import excess_losses
from netlift_estimator._failures.observed import Manner, Observed, Sightings, TroubleColumns, people
from netlift_estimator._failures.patterns import RETRIED, Pattern
from netlift_estimator._failures.places import Cases, Traffic
from netlift_estimator._failures.sightings import Troubles
from netlift_estimator._model.column import are_dated, coded, commonest_first, joined, moments, objects, taken
from netlift_estimator._model.results import FailureCluster, Trend
from netlift_estimator._model.span import SECOND
from netlift_estimator._stats.study import Ints

MOST_CLUSTERS = 200
"""For each agent."""
EXAMPLES = 3
NEARLY_ALWAYS = 0.75
FEWEST_RETRIES = 3
FEWEST_FOR_TREND = 20
"""Sessions in each half."""
TREND_LEVEL = 0.01
_AT_ONCE = 2000


class Seen(NamedTuple):
    agent: str
    start: int
    troubles: Troubles


def cluster_failures(
    sessions: Iterable[Seen], renames: Mapping[str, Mapping[str, str]] | None = None
) -> list[FailureCluster]:
    """As `clusters_of`, with only a few of the `sessions` in memory as objects."""
    rest, parts = iter(sessions), []
    while some := list(islice(rest, _AT_ONCE)):
        troubles = [each.troubles for each in some]
        parts.append(
            Observed(
                coded(each.agent for each in some),
                objects([each.session for each in troubles]),
                moments([each.start for each in some]),
                coded(each.user for each in troubles),
                TroubleColumns.of(troubles),
            )
        )
    return clusters_of(joined(parts), renames or {}) if parts else []


def clusters_of(sessions: Observed, renames: Mapping[str, Mapping[str, str]]) -> list[FailureCluster]:
    """By agent, the costliest first. `renames` gives, by agent, the name to use for a model."""
    return [
        cluster
        for agent, rows in sorted(sessions.agent.groups(), key=lambda each: each[0])
        for cluster in _clusters(
            taken(sessions, rows[np.argsort(sessions.start[rows], kind="stable")]), renames.get(agent, {})
        )
    ]


def _clusters(sessions: Observed, renames: Mapping[str, str]) -> list[FailureCluster]:
    sightings, position = sessions.troubles.sightings.items, sessions.troubles.sightings.owners()
    groups = dict(sightings.manner.merged(lambda each: each.pattern).groups())
    used: Counter[str] = Counter()
    for task, times in sessions.troubles.tasks.items.counts().items():
        for name in task.used:
            used[name] += times

    def telling(pattern: Pattern) -> bool:
        if pattern.source == "chain" and pattern.kind == RETRIED:
            tasks = int(sightings.tasks[groups[pattern]].sum())
            return tasks >= max(FEWEST_RETRIES, NEARLY_ALWAYS * used[pattern.program or ""])
        return True

    def weight(pattern: Pattern) -> tuple[int, int, int, str]:
        rows = groups[pattern]
        return (
            -int(sightings.tasks_lost[rows].sum()),
            -len(rows),
            -int(sightings.occurrences[rows].sum()),
            pattern.id,
        )

    if not (patterns := sorted(filter(telling, groups), key=weight)[:MOST_CLUSTERS]):
        return []
    dated = are_dated(sessions.start)
    traffic = Traffic(taken(sessions.troubles.visits, dated), renames)
    users = people(sessions.user, sessions.user.where(bool))
    clusters = []
    for pattern, excess in zip(patterns, excess_losses(sessions, patterns), strict=True):
        found, places = taken(sightings, groups[pattern]), position[groups[pattern]]
        # Those with a lost task first, and the latest.
        examples = np.lexsort((-places, -found.time, found.tasks_lost == 0))
        cases = taken(Cases(found.time / SECOND, found.place, users[places]), are_dated(found.time))
        earlier, recent, trend = _trend(places, len(dated) if dated.all() else 0)
        clusters.append(
            replace(
                _cluster(sessions.agent[0], pattern, found, renames),
                earlier_share=earlier,
                recent_share=recent,
                trend=trend,
                excess=excess,
                sits_on=tuple(traffic.concentrations(cases)),
                trace_ids=tuple(islice(_distinct(found.trace[at].decode() for at in examples), EXAMPLES)),
                session_ids=tuple(sessions.id[places[examples[:EXAMPLES]]]),
            )
        )
    return sorted(clusters, key=lambda each: (_is_miscellany(each), *each.costliness))


def _is_miscellany(cluster: FailureCluster) -> bool:
    """The corrections without a topic have nothing in common, however many they are."""
    return (cluster.source, cluster.kind) == ("correction", OTHER)


def _distinct(traces: Iterable[str]) -> Iterator[str]:
    seen = {""}
    for trace in traces:
        if trace not in seen:
            seen.add(trace)
            yield trace


def _cluster(agent: str, pattern: Pattern, found: Sightings, renames: Mapping[str, str]) -> FailureCluster:
    """With what the sightings alone tell."""
    manners = found.manner.counts()

    def commonest(names: Callable[[Manner], Iterable[str | None]], most: int) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for manner, times in manners.items():
            for name in names(manner):
                if name is not None:
                    counts[name] += times
        return {name: counts[name] for name in commonest_first(counts)[:most]}

    times = np.concatenate([found.time, found.last_time])
    times = times[are_dated(times)]
    return FailureCluster(
        agent=agent,
        id=pattern.id,
        source=pattern.source,
        title=pattern.title,
        kind=pattern.kind,
        fault=pattern.fault or next(iter(commonest(lambda each: [each.fault or ""], 1))) or None,
        program=pattern.program,
        template=next(iter(commonest(lambda each: [each.template or None], 1)), None),
        occurrences=int(found.occurrences.sum()),
        sessions=len(found.time),
        tasks=int(found.tasks.sum()),
        tasks_lost=int(found.tasks_lost.sum()),
        earlier_share=None,
        recent_share=None,
        trend="unknown",
        models=commonest(lambda each: [renames.get(each.model, each.model) if each.model else None], 20),
        trace_ids=(),
        worked_next=commonest(lambda each: each.worked_next, 5),
        first_seen=int(times.min()) / SECOND if len(times) else None,
        last_seen=int(times.max()) / SECOND if len(times) else None,
    )


def _trend(positions: Ints, sessions: int) -> tuple[float | None, float | None, Trend]:
    older, newer = sessions // 2, sessions - sessions // 2
    if older < FEWEST_FOR_TREND:
        return None, None, "unknown"
    # scipy.stats is slow to import, and most reports on a few logs never get here.
    from scipy.stats import fisher_exact

    earlier = int((positions < older).sum())
    recent = len(positions) - earlier
    if fisher_exact(np.array([[earlier, older - earlier], [recent, newer - recent]])).pvalue >= TREND_LEVEL:
        return earlier / older, recent / newer, "steady"
    return earlier / older, recent / newer, "rising" if recent / newer > earlier / older else "falling"
