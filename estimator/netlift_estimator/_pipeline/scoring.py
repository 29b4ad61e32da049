"""Spans to sessions to a report: the one path that `demo`, `report` and `serve` share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import groupby, islice
from typing import cast

import numpy as np

from netlift_estimator._analysis import analyse, fallbacks
from netlift_estimator._analysis.crowds import Crowds
from netlift_estimator._analysis.power import outlooks
from netlift_estimator._analysis.question import Question
from netlift_estimator._analysis.segments import unknown_keys
from netlift_estimator._analysis.watch import BASELINE, Tallied, watches
from netlift_estimator._analysis.wrong_ids import without_wrong_users
from netlift_estimator._analysis.young import with_due_dates
from netlift_estimator._failures.clusters import clusters_of
from netlift_estimator._model.column import Coded, alike, are_dated
from netlift_estimator._model.families import COMPONENT, Families, describe, renamed
from netlift_estimator._model.metric import Better, Metric
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.results import Activity, FailureCluster, Report, Watch
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.table import SessionTable, tables_of
from netlift_estimator._model.units import described
from netlift_estimator._outcomes.activity import (
    count_activity,
    credited,
    fallback_shares,
    models_at_work,
    stand_ins_of,
)
from netlift_estimator._outcomes.blindness import SIGHTED
from netlift_estimator._outcomes.cost import about_unpriced
from netlift_estimator._outcomes.gaps import agents_blind_to_failure, gaps_of, note_gaps
from netlift_estimator._outcomes.metrics import METRICS, NET_IMPROVEMENT
from netlift_estimator._outcomes.tallies import MINUTE
from netlift_estimator._outcomes.team import Team, measured
from netlift_estimator._pipeline.query import Chosen
from netlift_estimator._pipeline.scored import Scored, nanoseconds
from netlift_estimator._pipeline.scores import NO_SCORES, Scores
from netlift_estimator._pipeline.tables import session_tables
from netlift_estimator._sessions.reading import read_sessions

__all__ = [
    "Rows",
    "estimate",
    "read_sessions",
    "scored_rows",
    "session_rows",
    "table_rows",
]

REPORTED_FAILURES = 20
"""For each agent."""
_CLOCK_SLACK = 3600 * SECOND


@dataclass(frozen=True, slots=True)
class Rows:
    """Scored sessions under their models' merged names, ready for any analysis."""

    tables: list[SessionTable]
    warnings: list[str]
    families: Families
    metrics: Sequence[Metric]
    activity: list[Activity] = field(default_factory=list)
    failures: list[FailureCluster] = field(default_factory=list)
    watches: list[Watch] = field(default_factory=list)
    last_activity: dict[str, float] = field(default_factory=dict)
    omitted: dict[str, int] = field(default_factory=dict)
    by: Sequence[str] = ()
    """The features whose segments are estimated."""
    whole: list[SessionTable] = field(default_factory=list)
    """For each agent with a test that began before these sessions, its table with the earlier ones too."""
    cut: float | None = None
    """In Unix seconds, the start of a period that moves on and may have cut a test short."""
    renames: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By agent, the name to use for a model."""
    headline: str = NET_IMPROVEMENT.name
    """The metric that verdicts are about."""
    team: Team = field(default_factory=Team)
    waiting_outcomes: int = 0
    """The team's outcomes whose sessions have not been seen."""
    environments: dict[str, str | None] = field(default_factory=dict)
    """By agent, the one that these sessions are of."""
    horizon: float = 0
    """In seconds."""
    sessions: Scores = field(default=NO_SCORES, compare=False)
    """Those behind the tables, where they are at hand."""

    @property
    def built_in(self) -> list[Metric]:
        return [each for each in self.metrics if each.group != "team"]

    def warned(self, chosen: Chosen) -> "Rows":
        return replace(self, warnings=[*chosen.said, *self.warnings], environments=chosen.environments)

    def with_outcomes(self, team: Team) -> "Rows":
        """With the columns, metrics and headline that follow from `team`, in place of any earlier ones."""
        found = measured(self.tables, self.built_in, team)
        whole = measured(self.whole, self.built_in, team).tables if self.whole else []
        return replace(
            self,
            tables=found.tables,
            whole=whole,
            warnings=[*(each for each in self.warnings if each not in self.team.warnings), *found.warnings],
            metrics=found.metrics,
            headline=found.headline,
            team=replace(team, warnings=found.warnings),
        )

    @property
    def settled(self) -> list[SessionRow]:
        """The sessions that have passed the horizon."""
        return [row for table in self.tables for row in table.rows(~table.young)]

    @property
    def widest(self) -> list[SessionTable]:
        """Each agent's table, with the earlier sessions where it has any."""
        whole = {table.agent: table for table in self.whole}
        return [whole.get(table.agent, table) for table in self.tables]

    @property
    def earlier(self) -> list[SessionRow]:
        """The sessions of `whole` that `tables` lack."""
        first = {table.agent: np.nanmin(table.start) for table in self.tables if self.whole}
        return [row for table in self.whole for row in table.rows(table.start < first[table.agent])]

    @property
    def question(self) -> Question:
        return Question(self.metrics, self.headline, self.by, self.cut)

    @property
    def young(self) -> list[SessionRow]:
        return [row for table in self.tables for row in table.rows(table.young)]

    def asks_the_same(self, other: "Rows") -> bool:
        """Whether `estimated` gives the same for both."""
        mine, theirs = ([*each.tables, *each.whole] for each in (self, other))
        settings = [
            (len(each.tables), len(each.whole), each.question, each.families) for each in (self, other)
        ]
        return settings[0] == settings[1] and all(map(alike, mine, theirs))

    def estimated(self) -> Report:
        """The costly part of a report, which follows from the tables alone."""
        report = analyse(
            self.tables,
            metrics=self.metrics,
            headline=self.headline,
            by=self.by,
            cut=self.cut,
            families=self.families,
            whole=self.whole,
        )
        estimated = {
            each.agent
            for each in report.estimates
            if each.metric == NET_IMPROVEMENT.name and each.headline and each.value is not None
        }
        outlook = outlooks(self.tables, estimated, in_points=self.metrics[0].unit == "ratio")
        return replace(report, warnings=[*unknown_keys(self.tables, self.by), *report.warnings, *outlook])

    def report(self, estimated: Report | None = None) -> Report:
        report = estimated or self.estimated()
        by_agent = groupby(self.failures, lambda cluster: cluster.agent)
        return replace(
            report,
            warnings=self.warnings + report.warnings,
            verdicts=with_due_dates(report.verdicts, self.tables, self.horizon),
            activity=self.activity,
            failures=[cluster for _, own in by_agent for cluster in islice(own, REPORTED_FAILURES)],
            watches=self.watches,
            last_activity=self.last_activity,
            omitted=self.omitted,
            waiting_outcomes=self.waiting_outcomes,
        )


def note_future(agents: Iterable[str], notes: Notes) -> None:
    """With an agent for each session that a service's window leaves out."""
    for agent in agents:
        notes.add(
            "Left out {n} session(s) that are dated over a day ahead. Check the clocks.", f"agent {agent}"
        )


def session_rows(
    sessions: list[Session],
    notes: Notes,
    *,
    horizon: timedelta,
    now: int,
    families: Families,
    earlier: Sequence[Session] = (),
) -> Rows:
    blind = agents_blind_to_failure(Coded.of(map(gaps_of, sessions)), notes)
    everyone = (*earlier, *sessions)
    scores = Scores.of(Scored.of(one, horizon, blind.get(one.agent, SIGHTED), families) for one in everyone)
    scores = scores.rated({one.subject: one.ratings for one in everyone if one.ratings})
    rows = scored_rows(scores, notes, horizon=horizon, now=now, families=families, earlier=len(earlier))
    given = {(one.agent, one.id): one.outcomes for one in everyone if one.outcomes}
    return rows.with_outcomes(Team(given, now=now))


def scored_rows(
    scores: Scores, notes: Notes, *, horizon: timedelta, now: int, families: Families, earlier: int = 0
) -> Rows:
    """The first `earlier` are the sessions that their tests had before the others."""
    crowds, later = Crowds(), np.arange(len(scores)) >= earlier
    agents = crowds.agents(scores.take(later).agent.counts())
    counted = scores.agent.where(agents.__contains__)
    work = scores.take(later & counted).work.items.total()
    stand_ins = stand_ins_of(work, families.aliases)
    work = credited(work, stand_ins)
    if any(each.any for each in stand_ins.values()):
        shares = fallback_shares(scores.work, scores.arms(COMPONENT), stand_ins)
        scores = scores.with_outcomes({fallbacks.COLUMN: shares})
    sessions, length = scores.take(later & counted), nanoseconds(horizon)
    note_gaps(sessions.gaps, sessions.id, notes)
    tables, wrong = without_wrong_users(list(session_tables(sessions, crowds, notes, length, now)))
    renames = families.renames(tables, also=models_at_work(work))
    activity = count_activity(work, renames)
    older = set(scores.take(~later & counted).agent.values)
    from_start = scores.take(scores.agent.where(older.__contains__))
    whole, _ = without_wrong_users(list(session_tables(from_start, Crowds(), Notes(), length, now)))
    return Rows(
        renamed(tables, renames),
        [
            *fallbacks.about_fallbacks(activity),
            *about_unpriced(sessions.agent.paired(sessions.unpriced).counts()),
            *crowds.warnings,
            *wrong,
            *notes.messages(),
            *describe(renames),
        ],
        families,
        tuple(METRICS.values()),
        activity,
        clusters_of(sessions.observed, renames),
        watches(_tallied(sessions, now), now, renames, stand_ins),
        _last_activity(sessions, now),
        dict(crowds.omitted),
        whole=renamed(whole, renames),
        renames=renames,
        horizon=horizon.total_seconds(),
        sessions=sessions,
    )


def _tallied(sessions: Scores, now: int) -> Tallied:
    """Those that the watches' baseline reaches."""
    rows = sessions.last_minute >= now // MINUTE - BASELINE
    recent = sessions.take(rows)
    return Tallied(recent.agent, recent.people(), recent.tallies)


def _last_activity(sessions: Scores, now: int) -> dict[str, float]:
    # A clock that is ahead would hide a silence until its time came.
    rows = np.flatnonzero(are_dated(sessions.start) & (sessions.end <= now + _CLOCK_SLACK))
    agents = sessions.agent.take(rows).wide()
    return {agent: int(sessions.end[rows[own]].max()) / SECOND for agent, own in agents.groups()}


def table_rows(
    rows: list[SessionRow], notes: Notes, families: Families, outcome: str, better: Better | None = None
) -> Rows:
    """`outcome` is the column's name. Of an amount, more may be better or worse."""
    tables, wrong = without_wrong_users(tables_of(rows))
    tables, merges = families.merged(tables)
    values = {row.outcomes.get(NET_IMPROVEMENT.outcome) for row in rows} - {None}
    metric = described(replace(NET_IMPROVEMENT, title=outcome), cast(set[float], values), None, better)
    return Rows(tables, wrong + notes.messages() + merges, families, [metric])


def estimate(
    sessions: list[Session],
    notes: Notes,
    *,
    horizon: timedelta,
    now: int,
    families: Families | None = None,
) -> Report:
    """`now` is in Unix nanoseconds. Sessions younger than `horizon` only feed the preview."""
    return session_rows(sessions, notes, horizon=horizon, now=now, families=families or Families()).report()
