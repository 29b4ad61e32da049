"""From the command line to session rows: the loading that `report` and `compare` share."""

import shlex
import time
from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from netlift_estimator._cli.own_logs import own_logs
from netlift_estimator._model.durations import parse_duration
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.metric import Better
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.results import Report
from netlift_estimator._model.session import Session
from netlift_estimator._model.settings_files import read_toml
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.where import key_of
from netlift_estimator._pipeline.earlier import earlier_sessions
from netlift_estimator._pipeline.query import Chosen, Query
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._workers import Workers

if TYPE_CHECKING:
    from netlift_estimator._pipeline.scoring import Rows


_OF_VIEW = (
    *("since", "until", "where", "horizon", "classifier", "user_folder", "models"),
    *("metric", "measure", "better", "outcomes_file", "config", "id"),
)
"""The options that `view` needs to show the same figures."""


@dataclass(slots=True, kw_only=True)
class Selection:
    """The sessions that a command was asked about. Fields are its options, as typed."""

    sources: list[str]
    since: str | None = None
    until: str | None = None
    where: list[str] | None = None
    horizon: str | None = None
    workers: int | None = None
    cluster: str | None = None
    classifier: str | None = None
    user_folder: int | None = None
    models: Path | None = None
    metric: str | None = None
    measure: str | None = None
    better: Better | None = None
    outcomes_file: list[Path] | None = None
    config: Path | None = None
    by: list[str] | None = None
    agent_as: str | None = None
    at: str | None = None
    arm: str | None = None
    outcome: str | None = None
    trials: str | None = None
    covariates: str | None = None
    user: str | None = None
    id: str | None = None
    time: str | None = None
    probability: str | None = None
    content: bool = False
    """Whether captured text is kept, and the sessions with it."""
    named: Sources = field(init=False)
    read: list[Session] = field(init=False, default_factory=list)
    _notes: Notes = field(init=False, default_factory=Notes)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Selection":
        """From a command's parameters, by their names."""
        given = {each.name: options[each.name] for each in fields(cls) if each.name in options}
        given["sources"] = given["sources"] or []
        if given.get("better"):
            given["better"] = given["better"].value
        return cls(**given)

    def __post_init__(self) -> None:
        if self.is_table and not self.sources:
            raise InputError("Name the table that has these columns: netlift report FILE --arm COLUMN ...")
        self.named = Sources.named(
            self.sources or own_logs(), self.classifier, self.since, self.until, self.user_folder, self.where
        )
        self.named.spread_over(Workers(self.workers, self.cluster))

    @property
    def is_table(self) -> bool:
        others = self.trials, self.covariates, self.user, self.time, self.probability
        return any((self.arm, self.outcome, self.id and not self.outcomes_file, *others))

    @property
    def has_window(self) -> bool:
        named = self.named
        return bool(named.service or named.backends or (named.folders and not named.files))

    def service(self) -> str | None:
        """The URL, if the source is a running service."""
        if self.is_table or not self.named.service:
            return None
        if self.horizon:
            raise InputError("A running service has its own horizon. Give --horizon to netlift serve.")
        if self.models:
            raise InputError("A running service names models itself. Give --models to netlift serve.")
        return self.named.service

    @property
    def query(self) -> Query:
        return self.named.query

    def next_step(self) -> str:
        """What shows more, to type or to open. A backend's URL may hold a password."""
        if self.is_table:
            return "netlift compare A B, with the same table and options, sets two side by side."
        if url := self.named.service:
            return f"read the conversations at {self.address(url)}"
        return self.command("view")

    def command(self, command: str) -> str:
        """To run on the same sessions."""
        values = ((name, getattr(self, name)) for name in _OF_VIEW)
        given = [
            word
            for name, value in values
            for each in (value if isinstance(value, list) else [value])
            if each
            for word in ("--" + name.replace("_", "-"), str(each))
        ]
        sources = ["SOURCE..."] if self.named.backends or len(self.sources) > 3 else self.sources
        return shlex.join(["netlift", command, *sources, *given])

    def address(self, service: str) -> str:
        """Of these sessions in a service's explorer."""
        from netlift_estimator._http import without_secrets

        given = [
            ("since", self.since),
            ("until", self.until),
            *(("where", each) for each in self.where or ()),
        ]
        scope = [(name, value) for name, value in given if value]
        return f"{without_secrets(service).rstrip('/')}/?{urlencode(scope)}".removesuffix("?")

    def narrowed(self, query: Query) -> "Selection":
        """It shares what has been read."""
        own, narrow = self.query, copy(self)
        period = query if query.has_period else own
        narrow.named = replace(self.named, query=replace(period, where=query.where.over(own.where)))
        return narrow

    def analysed(self) -> tuple[Report, "Rows"]:
        chosen, rows = self._loaded()
        return chosen.described(rows.report()), rows.warned(chosen)

    def report(self) -> Report:
        own = self.metric, self.measure, self.better, self.config, self.outcomes_file, self.by, self.agent_as
        if (url := self.service()) and not any(own):
            from netlift_estimator._pipeline.remote import fetch_report

            return fetch_report(url, self.query)
        return self.analysed()[0]

    def rows(self) -> "Rows":
        chosen, rows = self._loaded()
        return rows.warned(chosen)

    def _loaded(self) -> tuple[Chosen, "Rows"]:
        # Imported here so that --help stays quick.
        from netlift_estimator._analysis.agents import across_agents
        from netlift_estimator._analysis.segments import unknown_keys

        if self.agent_as and self.is_table:
            raise InputError(
                "--agent-as is for traces and logs. Name a table's agents in --covariates or --arm."
            )
        chosen, rows = self._with_outcomes()
        if self.agent_as:
            as_arm = self.agent_as == "arm"
            whole = [across_agents(rows.widest, as_arm=as_arm)] if rows.whole else []
            tables = [across_agents(rows.tables, as_arm=as_arm)]
            rows = replace(rows, tables=tables, whole=whole, activity=[], failures=[], watches=[])
        for problem in unknown_keys(rows.tables, self._segments):
            raise InputError(problem)
        return chosen, replace(rows, by=self._segments or rows.by or self.named.served_segments())

    @property
    def _segments(self) -> list[str]:
        return [name.strip() for each in self.by or () for name in each.split(",") if name.strip()]

    def _with_outcomes(self) -> tuple[Chosen, "Rows"]:
        # Imported here so that --help stays quick.
        from netlift_estimator._pipeline.asked import Asked

        if self.outcomes_file and self.is_table and (self.trials or not self.id):
            raise InputError("--outcomes-file needs a table with one row per session, and its --id COL.")
        # Read first, so that a faulty file is refused before the long work.
        column = self.outcome if self.is_table else None
        asked = Asked.read(self.config, self.outcomes_file or [], self.id, self.metric, self.better, column)
        asked = asked.measured_by(self.measure)
        if url := self.service():
            from netlift_estimator._pipeline.remote import fetch_rows

            rows = fetch_rows(url, self.query).rows()
            return Chosen(environments=rows.environments, where=self.query.where), asked.of(
                rows, rows.team.settings
            )
        load = self._from_table if self.is_table else self._from_spans
        # The service's file may hold the models too.
        shared = self.config and isinstance(read_toml(self.config, "--config").get("models"), dict)
        models = self.models or (self.config if shared else None)
        chosen, rows = load(Families.load(models) if models else self.named.served_families())
        return chosen, asked.of(rows, self.named.served_outcomes())

    def _from_spans(self, families: Families) -> tuple[Chosen, "Rows"]:
        # Imported here so that --help stays quick.
        from netlift_estimator._pipeline import scoring
        from netlift_estimator._tables.sessions import is_table

        named = self.named
        length = named.served_horizon() if self.horizon is None else parse_duration(self.horizon, "--horizon")
        if table := next((path for path in named.files if is_table(path)), None):
            cure = "Name its columns with --arm COL --outcome COL."
            raise InputError(
                f"{table}: this is a table. "
                + "It holds no conversations, so use netlift report. " * self.content
                + cure
            )
        sessions = self.read or named.sessions(self._notes, content=self.content)
        notes, self.read = deepcopy(self._notes), sessions if self.content else []
        before: list[Session] = []
        if not (self.query.has_period or self.query.needs_all_time) and (window := named.served_window()):
            before = [one for one in named.chosen(sessions, notes)[1] if one.start < window[0]]
            named = replace(named, query=replace(self.query, since=window[0], until=window[1]))
            scoring.note_future((one.agent for one in sessions if one.start >= window[1]), notes)
        chosen, selected = named.chosen(sessions, notes)
        now = time.time_ns()
        rows = scoring.session_rows(
            selected,
            notes,
            horizon=length,
            now=now,
            families=families,
            earlier=earlier_sessions(before, selected),
        )
        return chosen, replace(
            rows, waiting_outcomes=named.waiting_outcomes, cut=named.cut(sessions, selected)
        )

    def _from_table(self, families: Families) -> tuple[Chosen, "Rows"]:
        from netlift_estimator._pipeline import scoring
        from netlift_estimator._tables.sessions import Columns, read_table

        if self.horizon or self.classifier:
            flag = "--horizon" if self.horizon else "--classifier"
            raise InputError(f"{flag} does not apply to a table, whose sessions are already scored.")
        if self.user_folder:
            raise InputError("--user-folder does not apply to a table. Name its column with --user COL.")
        if not (self.arm or self.at) or not self.outcome:
            raise InputError("A table needs both --arm COL and --outcome COL.")
        if len(self.named.files) != 1 or self.named.folders or self.named.backends:
            raise InputError(
                "--arm and --outcome describe one table. Give a single CSV, TSV or Parquet file."
            )
        query = self.query
        if query.has_period and not self.time:
            raise InputError("--since and --until need the table's --time COL.")
        notes = Notes()
        names = tuple(name.strip() for name in (self.covariates or "").split(",") if name.strip())
        names += self._segment_columns(names)
        columns = Columns(
            self.arm,
            self.outcome,
            names,
            self.user,
            self.id,
            self.time,
            self.probability,
            query.where,
            self.trials,
            tuple(name for name in names if key_of(name) in map(key_of, self._segments)),
        )
        rows = read_table(self.named.files[0], columns, notes)
        cut = None
        if query.has_period:
            first, last = (
                (query.since or 0) / SECOND,
                float("inf") if query.until is None else query.until / SECOND,
            )
            selected = [row for row in rows if row.start is not None and first <= row.start < last]
            if not selected:
                raise query.none_in_period(len(rows))
            if query.moving and any((row.start or first) < first for row in rows):
                cut = first
            rows = selected
        return Chosen(where=query.where), replace(
            scoring.table_rows(rows, notes, families, self.outcome), cut=cut
        )

    def _segment_columns(self, covariates: tuple[str, ...]) -> tuple[str, ...]:
        """The columns of --by, which become covariates too."""
        wanted = {key_of(name): name for name in self._segments}
        if taken := wanted.keys() & {key_of(name) for name in (self.arm, self.outcome) if name}:
            raise InputError(f"--by {min(taken)}: name a column that was known before the arm was chosen.")
        known = {*map(key_of, covariates), *["week"] * bool(self.time)}
        return tuple(name for key, name in wanted.items() if key not in known)
