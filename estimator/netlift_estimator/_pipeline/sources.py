"""What a SOURCE on the command line stands for."""

import os
import time
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from netlift_estimator._backends.urls import (
    CLICKHOUSE,
    SCHEMES,
    check_cluster_use,
    is_backend,
    read_period,
    scheme_of,
)
from netlift_estimator._labels.choice import labeller_named
from netlift_estimator._labels.labeller import DEFAULT_LABELLER, Labeller
from netlift_estimator._labels.reclassify import classified_again
from netlift_estimator._model.durations import before
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.event import Entry
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import DAY, SECOND, Span
from netlift_estimator._model.team import OutcomeSettings
from netlift_estimator._model.where import Where
from netlift_estimator._pipeline.earlier import earlier_sessions
from netlift_estimator._pipeline.query import EVERYTHING, Chosen, Query
from netlift_estimator._pipeline.time_options import is_moving, parse_period
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.merging import merged
from netlift_estimator._store.folder import is_data_folder, owner_url
from netlift_estimator._store.manifest import read_manifest
from netlift_estimator._store.ratings import BESIDE_FILES, RATINGS, RatingStore
from netlift_estimator._store.stopped import read_folder, served_labeller, stored_sessions
from netlift_estimator._workers import IN_PROCESS, Workers

if TYPE_CHECKING:
    from netlift_estimator._sessions.outcomes import Gathered

_BACKEND_PERIOD = 28 * DAY


@dataclass(slots=True)
class Sources:
    """Either one running service, or any number of files, data folders and backends."""

    service: str | None = None
    files: list[Path] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    backends: list[str] = field(default_factory=list, repr=False)
    """URLs, which may hold a password."""
    labeller: Labeller = DEFAULT_LABELLER
    query: Query = EVERYTHING
    user_folder: int | None = None
    pseudonyms: bool = False
    """Whether the users that logs and folders name are hidden, as they are in what leaves the machine."""
    workers: Workers = IN_PROCESS
    waiting_outcomes: int = 0
    """Those for which the latest reading had no session."""

    @classmethod
    def named(
        cls,
        names: list[str],
        classifier: str | None = None,
        since: str | None = None,
        until: str | None = None,
        user_folder: int | None = None,
        where: list[str] | None = None,
    ) -> "Sources":
        query = Query(*parse_period(since, until), Where.parse(where), moving=is_moving(since))
        sources = cls(query=query, user_folder=user_folder)
        for name in names:
            path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises on an unknown ~user)
            if name.startswith(("http://", "https://")):
                sources.service = name
            elif is_backend(name):
                sources.backends.append(name)
            elif "://" in name:
                raise InputError(
                    f"{scheme_of(name)}:// is not a source. Give a file, a folder, a service's http:// URL, "
                    f"or a backend's {SCHEMES}."
                )
            elif not name:
                raise InputError("A source is an empty string. Give a file, a folder or a service's URL.")
            elif not is_data_folder(path):
                sources.files.append(path)
            elif url := owner_url(path):
                sources.service = url
            else:
                sources.folders.append(path)
        if sources.service and len(names) > 1:
            raise InputError("A running service cannot be combined with other sources. Give it alone.")
        if sources.service and classifier is not None:
            raise InputError("A running service has its own classifier. Give --classifier to netlift serve.")
        if user_folder and not sources.files:
            raise InputError("--user-folder applies to folders of logs. Give it to netlift import instead.")
        sources.labeller = labeller_named(classifier)
        return sources

    def spread_over(self, workers: Workers) -> None:
        if self.service and (workers.count or workers.cluster):
            raise InputError(
                "A running service has its own workers. Give --workers or --cluster to netlift serve."
            )
        if workers.cluster:
            alone = len(self.folders) + len(self.backends) == 1 and not self.files
            check_cluster_use(self.backends[0] if self.backends else None, self.labeller, alone=alone)
        self.workers = workers

    def recorded(self, notes: Notes, *, content: bool) -> Iterator[Span | Entry]:
        """Spans, with the labels of the chosen classifier if there is one, and the events of logs."""
        return classified_again(self._recorded(notes, content), notes, self.labeller)

    def sessions(self, notes: Notes, *, content: bool) -> list[Session]:
        """In order of their start, with those that only a data folder's ledger still has."""
        # Imported here so that --help stays quick.
        from netlift_estimator._sessions.outcomes import Gathered

        gathered = Gathered()
        sessions = self._sessions(notes, content, gathered)
        self.waiting_outcomes = gathered.join(sessions, notes)
        kept = (
            served_labeller(read_manifest(each).classifier)
            for each in self.folders
            if not self.labeller.chosen
        )
        scorer = next((each.scorer for each in kept if each and each.scorer), self.labeller.scorer)
        for session in sessions:
            session.scorer = scorer
        self.join_ratings(sessions)
        return sessions

    @property
    def ratings(self) -> RatingStore:
        """Where new ones go."""
        alone = len(self.folders) == 1 and not (self.files or self.backends)
        beside = Path(os.environ.get("NETLIFT_RATINGS") or BESIDE_FILES)
        return RatingStore(self.folders[0] / RATINGS if alone else beside)

    def join_ratings(self, sessions: Sequence[Session]) -> None:
        paths = dict.fromkeys([*(folder / RATINGS for folder in self.folders), self.ratings.path])
        for ratings in filter(None, (RatingStore(path).in_use() for path in paths)):
            for session in sessions:
                if own := ratings.get(session.subject):
                    session.ratings = {**session.ratings, **own}

    def _sessions(self, notes: Notes, content: bool, gathered: "Gathered") -> list[Session]:
        from netlift_estimator._outcomes.coding import all_marked
        from netlift_estimator._sessions.reading import read_sessions

        if len(self.folders) == 1 and not self.files and not self.backends:
            return all_marked(stored_sessions(self.folders[0], notes, self.labeller, gathered, self.workers))
        if [scheme_of(url) for url in self.backends] == [CLICKHOUSE] and not self.files and not self.folders:
            from netlift_estimator._pipeline.spread import backend_sessions

            return all_marked(
                backend_sessions(
                    self.backends[0], *self._period, notes, self.labeller, gathered, self.workers
                )
            )
        read = read_sessions(self.recorded(notes, content=content), notes, self.labeller, gathered)
        found = {(one.agent, one.id): one for one in read}
        # A session that several sources make up may go by another name than its part in one ledger.
        turns = {(turn.id, turn.start): key for key, one in found.items() for turn in one.turns if turn.id}
        for folder in self.folders:
            for stored in stored_sessions(folder, Notes(), self.labeller, gathered):
                known = (turns.get((turn.id, turn.start)) for turn in stored.turns)
                key = next(filter(None, known), (stored.agent, stored.id))
                if key not in found:
                    found[key] = stored
                elif stored.start < found[key].start:
                    found[key] = merged(stored, found[key])
        return all_marked(sorted(found.values(), key=lambda one: (one.start, one.agent, one.id)))

    @property
    def where(self) -> Where:
        """The query's filter, over the one that the folders keep."""
        kept = [text for folder in self.folders for text in read_manifest(folder).where]
        return self.query.where.over(Where.parse(kept))

    def selected(self, notes: Notes, *, content: bool) -> list[Session]:
        """The sessions that the query is about. There is at least one."""
        chosen, sessions = self.chosen(self.sessions(notes, content=content), notes)
        for warning in chosen.warnings:
            notes.add(warning)
        return sessions

    def chosen(self, found: list[Session], notes: Notes) -> tuple[Chosen, list[Session]]:
        self.require(found, notes)
        query = replace(self.query, where=self.where)
        chosen = query.choose(query.facts(found)).required()
        return chosen, [found[at] for at in chosen.places]

    @property
    def _period(self) -> tuple[int, int | None]:
        """For which a backend is read."""
        since, until = self.query.since, self.query.until
        return (until or time.time_ns()) - _BACKEND_PERIOD if since is None else since, until

    def _recorded(self, notes: Notes, content: bool) -> Iterator[Span | Entry]:
        for folder in self.folders:
            yield from read_folder(folder)
        for url in self.backends:
            yield from read_period(url, *self._period, notes)
        if self.files:
            yield from read_files(
                self.files,
                notes,
                content=content,
                user_folder=self.user_folder,
                pseudonyms=self.pseudonyms,
                span_content=self.labeller.chosen is not None,
            )

    def cut(self, read: Sequence[Session], selected: Sequence[Session]) -> float | None:
        """In Unix seconds, the start of a period that moves on from day to day and may cut a test short."""
        query = self.query
        if query.since is None:
            return (time.time_ns() - _BACKEND_PERIOD) / SECOND if self.backends and not query.until else None
        before = [each for each in read if each.start < query.since]
        return (
            query.since / SECOND
            if query.moving and (self.backends or earlier_sessions(before, selected))
            else None
        )

    def served_horizon(self) -> timedelta:
        return max((read_manifest(each).durations["horizon"] for each in self.folders), default=timedelta(0))

    def served_window(self) -> tuple[int, int] | None:
        if self.files or self.backends or not self.folders:
            return None
        length, now = max(read_manifest(each).durations["window"] for each in self.folders), time.time_ns()
        return before(now, length), now + DAY

    def served_families(self) -> Families:
        kept = [read_manifest(folder).models for folder in self.folders]
        aliases = {name: alias for each in kept for name, alias in each.aliases.items()}
        weights = {name: known for each in kept for name, known in each.weights.items()}
        return Families(
            aliases, weights, {name: price for each in kept for name, price in each.prices.items()}
        )

    def served_segments(self) -> list[str]:
        return [name for folder in self.folders for name in read_manifest(folder).segments]

    def served_outcomes(self) -> OutcomeSettings:
        kept = (read_manifest(folder).outcomes for folder in self.folders)
        return reduce(OutcomeSettings.over, kept, OutcomeSettings())

    def require(self, sessions: Sized, notes: Notes) -> None:
        if not len(sessions):
            names = ", ".join(map(str, [*self.files, *self.folders, *map(scheme_of, self.backends)]))
            reasons = " ".join(notes.messages()) or "Trace the agent with @netlift.turn and @netlift.tool."
            if self.backends:
                reasons += " Or widen --since and --until: by default a backend is read for 28 days."
            raise InputError(f"{names}: no span here is an agent's turn or tool call. {reasons}")
