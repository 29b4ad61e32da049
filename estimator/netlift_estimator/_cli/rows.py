"""From the command line to session rows: the options and the loading that `report` and `compare` share."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from netlift_estimator._model.durations import parse_duration
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.results import Report
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.metrics import METRICS
from netlift_estimator._pipeline.query import Chosen, Query
from netlift_estimator._pipeline.sources import Sources

if TYPE_CHECKING:
    from netlift_estimator._pipeline.scoring import Rows


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description)


SourcesArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...",
        help="Files or folders of traces or logs, a data folder, a service or backend URL, or a table.",
    ),
]
HorizonOption = Annotated[
    str | None, _option("DURATION", "Score only this much of each session. For files the default is 0: all.")
]
ModelsOption = Annotated[Path | None, _option("FILE", "A TOML file of model aliases and open weights.")]
ArmOption = Annotated[str | None, _option("COL", "Table: the model or prompt that a session got.")]
OutcomeOption = Annotated[str | None, _option("COL", "Table: its result, as a number or true/false.")]
CovariatesOption = Annotated[str | None, _option("A,B", "Table: what was known before the arm was chosen.")]
UserOption = Annotated[str | None, _option("COL", "Table: who the session's user was.")]
IdOption = Annotated[str | None, _option("COL", "Table: the session's id.")]
TimeOption = Annotated[str | None, _option("COL", "Table: when the session started.")]
ProbabilityOption = Annotated[
    str | None, _option("COL", "Table: the chance of the arm that it got, if randomised.")
]


@dataclass(slots=True, kw_only=True)
class Selection:
    """The sessions that a command was asked about. Fields are its options, as typed."""

    sources: list[str]
    since: str | None = None
    until: str | None = None
    where: list[str] | None = None
    horizon: str | None = None
    classifier: str | None = None
    user_folder: int | None = None
    models: Path | None = None
    arm: str | None = None
    outcome: str | None = None
    covariates: str | None = None
    user: str | None = None
    id: str | None = None
    time: str | None = None
    probability: str | None = None
    _named: Sources = field(init=False)

    def __post_init__(self) -> None:
        self._named = Sources.named(
            self.sources, self.classifier, self.since, self.until, self.user_folder, self.where
        )

    @property
    def is_table(self) -> bool:
        return any((self.arm, self.outcome, self.covariates, self.user, self.id, self.time, self.probability))

    def service(self) -> str | None:
        """The URL, if the source is a running service."""
        if self.is_table or not self._named.service:
            return None
        if self.horizon:
            raise InputError("A running service has its own horizon. Give --horizon to netlift serve.")
        if self.models:
            raise InputError("A running service names models itself. Give --models to netlift serve.")
        return self._named.service

    @property
    def query(self) -> Query:
        return self._named.query

    def report(self) -> Report:
        if url := self.service():
            from netlift_estimator._pipeline.remote import fetch_report

            return fetch_report(url, self.query)
        chosen, rows = self._loaded()
        return chosen.described(rows.report())

    def rows(self) -> "Rows":
        if url := self.service():
            from netlift_estimator._model.table import tables_of
            from netlift_estimator._pipeline.remote import fetch_rows
            from netlift_estimator._pipeline.scoring import Rows

            served = fetch_rows(url, self.query)
            return Rows(
                tables_of(served.settled, served.young), served.warnings, Families(), tuple(METRICS.values())
            )
        chosen, rows = self._loaded()
        return chosen.warned(rows)

    def _loaded(self) -> tuple[Chosen, "Rows"]:
        load = self._from_table if self.is_table else self._from_spans
        families = Families.load(self.models) if self.models else self._named.served_families()
        return load(families)

    def _from_spans(self, families: Families) -> tuple[Chosen, "Rows"]:
        # Imported here so that --help stays quick.
        from netlift_estimator._pipeline import scoring
        from netlift_estimator._tables.sessions import is_table

        named = self._named
        length = named.served_horizon() if self.horizon is None else parse_duration(self.horizon, "--horizon")
        if table := next((path for path in named.files if is_table(path)), None):
            raise InputError(f"{table}: this is a table. Name its columns with --arm COL --outcome COL.")
        notes = Notes()
        sessions = named.sessions(notes, content=False)
        if not (self.query.has_period or self.query.needs_all_time) and (window := named.served_window()):
            named = replace(named, query=replace(self.query, since=window[0], until=window[1]))
            scoring.note_future((one.agent for one in sessions if one.start >= window[1]), notes)
        chosen, selected = named.chosen(sessions, notes)
        now = time.time_ns()
        return chosen, scoring.session_rows(selected, notes, horizon=length, now=now, families=families)

    def _from_table(self, families: Families) -> tuple[Chosen, "Rows"]:
        from netlift_estimator._pipeline import scoring
        from netlift_estimator._tables.sessions import Columns, read_table

        if self.horizon or self.classifier:
            flag = "--horizon" if self.horizon else "--classifier"
            raise InputError(f"{flag} does not apply to a table, whose sessions are already scored.")
        if self.user_folder:
            raise InputError("--user-folder does not apply to a table. Name its column with --user COL.")
        if not self.arm or not self.outcome:
            raise InputError("A table needs both --arm COL and --outcome COL.")
        if len(self._named.files) != 1 or self._named.folders or self._named.backends:
            raise InputError(
                "--arm and --outcome describe one table. Give a single CSV, TSV or Parquet file."
            )
        query = self.query
        if query.has_period and not self.time:
            raise InputError("--since and --until need the table's --time COL.")
        notes = Notes()
        names = tuple(name.strip() for name in (self.covariates or "").split(",") if name.strip())
        columns = Columns(
            self.arm, self.outcome, names, self.user, self.id, self.time, self.probability, query.where
        )
        rows = read_table(self._named.files[0], columns, notes)
        if query.has_period:
            first, last = (
                (query.since or 0) / SECOND,
                float("inf") if query.until is None else query.until / SECOND,
            )
            selected = [row for row in rows if row.start is not None and first <= row.start < last]
            if not selected:
                raise query.none_in_period(len(rows))
            rows = selected
        return Chosen([], where=query.where), scoring.table_rows(rows, notes, families)
