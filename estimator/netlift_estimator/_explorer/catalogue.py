"""The sessions of a view that fit a filter."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from operator import eq

import numpy as np

from netlift._shared.privacy import identifier
from netlift_estimator._analysis import fallbacks
from netlift_estimator._analysis.segments import labels_by
from netlift_estimator._analysis.watch import usual_limit
from netlift_estimator._explorer.columns import Columns
from netlift_estimator._explorer.filters import Filter
from netlift_estimator._failures.sightings import TaskFacts
from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.deployment import recorded_id
from netlift_estimator._model.results import JOINED
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.table import Floats, Mask, SessionTable
from netlift_estimator._outcomes.activity import UNKNOWN
from netlift_estimator._outcomes.answers import Answer
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT, cost
from netlift_estimator._outcomes.tallies import STEPS, Ending
from netlift_estimator._pipeline.scoring import Rows
from netlift_estimator._stats.study import Ints

MOST_CHOICES = 200


class Catalogue:
    def __init__(self, rows: Rows) -> None:
        self._rows, self.sessions = rows, rows.sessions
        columns = self.columns = Columns(rows)
        self._tools = columns.endings.counts(lambda each: [each.tool] if isinstance(each, Ending) else [])
        arms: Counter[str] = Counter()
        for own, times in columns.arms.counts().items():
            arms.update({each.name: times for each in own})
        found = {
            "agent": columns.agent.counts(),
            "arm": arms,
            "tool": self._tools | columns.tasks.counts(lambda each: each.used),
        }
        self.choices = {
            name: sorted(commonest_first(counts)[:MOST_CHOICES], key=str.casefold)
            for name, counts in found.items()
        }
        """The commonest values of these fields."""
        self.own_headline = next(
            (each for each in rows.metrics if each.group == "team" and each.name == rows.headline), None
        )

    @cached_property
    def headline_values(self) -> Floats:
        """Of `own_headline`, once each session's wait is over."""
        values = np.full(len(self.sessions), np.nan)
        if metric := self.own_headline:
            for table, places in self.columns.tables:
                values[places] = table.outcome(metric.outcome)
        return values

    def matching(self, wanted: Filter, since: int | None = None, until: int | None = None) -> Ints:
        """Places in `sessions`, in the filter's order."""
        columns, kept = self.columns, np.ones(len(self.sessions), bool)
        for mask in (*self._by_facts(wanted), *self._by_work(wanted)):
            kept &= mask
        if since is not None:
            kept &= columns.start >= since / SECOND
        if until is not None:
            kept &= columns.start < until / SECOND
        places = np.flatnonzero(kept)
        places = places[np.argsort(-columns.end[places], kind="stable")]
        if wanted.trouble in STEPS:
            places = self._excessive(places, wanted)
        if wanted.order in ("score", "cost"):
            key = columns.score if wanted.order == "score" else -self.sessions.outcome(cost.outcome)
            places = places[np.argsort(key[places], kind="stable")]
        elif wanted.order == "headline" and self.own_headline:
            places = places[np.argsort(self.own_headline.sign * self.headline_values[places], kind="stable")]
        return places

    def _by_facts(self, wanted: Filter) -> Iterator[Mask]:
        columns, component = self.columns, wanted.component
        if wanted.id:
            part = wanted.id.casefold()
            yield np.array([part in id.casefold() for id in self.sessions.id.tolist()], bool)
        if wanted.agent:
            yield columns.agent.where(partial(eq, wanted.agent))
        if wanted.user:
            name = identifier(wanted.user)
            yield self.sessions.user.where(lambda user: user and name in (user, recorded_id(user)))
        if wanted.type:
            yield self.sessions.task_type.where(partial(eq, wanted.type))
        if wanted.counted or wanted.by or JOINED in component:
            yield self._in_tables(wanted)
        elif component or wanted.arm:
            yield columns.has_arm(
                lambda each: component in ("", each.component) and wanted.arm in ("", each.name)
            )
        if wanted.experiment:
            yield columns.has_arm(
                lambda each: component in ("", each.component) and each.test == wanted.experiment
            )

    def _by_work(self, wanted: Filter) -> Iterator[Mask]:
        def fits(task: TaskFacts) -> bool:
            if wanted.failure and not any(each.id == wanted.failure for each in task.patterns):
                return False
            return bool(task.lost) if wanted.outcome == "lost" else wanted.outcome in ("", task.outcome)

        tasks, endings = self.columns.tasks, self.columns.endings
        if wanted.failure or wanted.outcome:
            yield tasks.any(fits)
        if wanted.signal:
            yield tasks.any(lambda each: wanted.signal in each.signals)
        if wanted.trouble == "fallbacks":
            yield self.sessions.outcome(fallbacks.COLUMN) > 0
            yield self.columns.has_arm(lambda each: wanted.model in ("", each.name))
        elif wanted.tool and (
            wanted.trouble == "bash" or (wanted.trouble == "tool" and wanted.tool not in self._tools)
        ):
            # The watches know tools, and not the programs that a shell runs.
            yield endings.any(self._wanting(Filter(trouble=wanted.trouble, model=wanted.model)))
            yield tasks.any(
                lambda each: wanted.tool in (each.fumbled if wanted.trouble == "bash" else each.failed)
            )
        elif wanted.trouble:
            yield endings.any(self._wanting(wanted))
        else:
            if wanted.model:
                yield endings.any(self._wanting(Filter(model=wanted.model)))
            if wanted.tool:
                called = endings.any(self._wanting(Filter(tool=wanted.tool)))
                yield called | tasks.any(lambda each: wanted.tool in each.used)

    def _wanting(self, wanted: Filter) -> Callable[[Ending | Answer], bool]:
        renames = (own for agent, own in self._rows.renames.items() if wanted.agent in ("", agent))
        merged = {old for own in renames for old, new in own.items() if new == wanted.model}

        def is_wanted(each: Ending | Answer) -> bool:
            if not isinstance(each, Ending) or wanted.tool not in ("", each.tool):
                return False
            if wanted.trouble and not (each.watch == wanted.trouble and (each.failed or each.watch in STEPS)):
                return False
            return wanted.model in ("", each.model or UNKNOWN) or each.model in merged

        return is_wanted

    def _excessive(self, places: Ints, wanted: Filter) -> Ints:
        """Those with an amount above its watch's limit or, without a watch, far above the others."""
        tallies = self.sessions.take(places).tallies
        endings = tallies.items.ending
        own = np.flatnonzero(endings.where(self._wanting(wanted)))
        owner, amount, code = tallies.owners(own), tallies.items.count[own], endings.codes[own]
        agent = self.columns.agent.codes[places][owner]
        limits = {(each.agent, each.watch, each.model, each.tool): each.limit for each in self._rows.watches}
        kept = np.zeros(len(places), bool)
        order = np.lexsort((agent, code))
        for rows in (
            np.split(order, np.flatnonzero(np.diff(code[order]) | np.diff(agent[order])) + 1)
            if len(order)
            else ()
        ):
            name, ending = self.columns.agent.values[agent[rows[0]]], endings.values[code[rows[0]]]
            assert isinstance(ending, Ending)
            model = self._rows.renames.get(name, {}).get(ending.model or UNKNOWN, ending.model or UNKNOWN)
            amounts = amount[rows].astype(np.float64) * STEPS[ending.watch]
            limit = limits.get((name, ending.watch, model, ending.tool)) or usual_limit(amounts, ending.watch)
            kept[owner[rows[amounts > limit]]] = True
        return places[kept]

    def _in_tables(self, wanted: Filter) -> Mask:
        """Segments, tests and merged arms are the tables' own."""
        kept = np.zeros(len(self.sessions), bool)
        metric = next((each for each in self._rows.metrics if each.name == wanted.metric), NET_IMPROVEMENT)
        for table, places in self.columns.tables:
            if wanted.agent in ("", table.agent):
                chosen = _chosen(table, wanted, metric.columns)
                if wanted.counted and wanted.component:
                    chosen &= ~self.columns.strayed(table, wanted.component)
                kept[places[chosen]] = True
        return kept


def _chosen(table: SessionTable, wanted: Filter, columns: Iterable[str]) -> Mask:
    """The rows of a segment, and those that an estimate counts."""
    kept = table.assigned(wanted.component or None)
    if wanted.counted and wanted.counted != "preview":
        kept &= ~table.young
    if wanted.by:
        rows = np.flatnonzero(kept)
        labels = labels_by(table.take(rows), wanted.by)
        kept[rows] = labels.where(lambda name: (name or "") == wanted.segment) if labels else False
    for name in columns if wanted.counted else ():
        kept &= np.isfinite(table.outcome(name))
    drawn, fits = wanted.counted == "randomised", np.zeros(len(table), bool)
    for name, arms in table.arms.items():
        if wanted.component in ("", name):
            fits |= arms.where(
                lambda each: each and wanted.arm in ("", each.arm) and (each.probabilities or not drawn)
            )
    return kept & fits
