"""Answers for any period and filter, from the ledger."""

import threading
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from difflib import get_close_matches

from starlette.exceptions import HTTPException
from starlette.requests import Request

from netlift_estimator._model.column import joined, taken
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import BAD_VALUE, Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.where import Where
from netlift_estimator._outcomes.blindness import SIGHTED, Blindness
from netlift_estimator._outcomes.gaps import agents_blind_to_failure
from netlift_estimator._pipeline.earlier import TestKey
from netlift_estimator._pipeline.query import Chosen, Fact, Facts, Query
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._pipeline.scores import NO_SCORES, Scores
from netlift_estimator._pipeline.scoring import Rows
from netlift_estimator._pipeline.time_options import is_moving, parse_period
from netlift_estimator._service.settings import Settings
from netlift_estimator._service.window import Window
from netlift_estimator._store.losses import note_losses

SELECTING = ("since", "until", "where")


def check_parameters(request: Request, known: Collection[str] = ()) -> None:
    given, known = request.query_params, ("fresh", *known)
    for name in given:
        if name not in known:
            [nearest] = get_close_matches(name.lower(), known, n=1, cutoff=0)
            raise HTTPException(
                400,
                f"{name[:60]!r} is not a parameter of {request.url.path}. The nearest is {nearest}, among "
                f"{', '.join(known)}.\n",
            )
        if name != "where" and len(given.getlist(name)) > 1:
            raise HTTPException(400, f"{name} is given twice.\n")
        if name in ("fresh", "headline") and given[name].lower() not in ("true", "false"):
            raise HTTPException(400, f"{name} must be true or false.\n")


def is_set(request: Request, name: str) -> bool:
    return request.query_params.get(name, "").lower() == "true"


def query_of(request: Request, *more: str) -> Query:
    """`more` are the route's own parameters."""
    check_parameters(request, (*SELECTING, *more))
    given = request.query_params
    period = parse_period(given.get("since"), given.get("until"), ("since", "until"))
    return Query(*period, Where.parse(given.getlist("where"), "where"), moving=is_moving(given.get("since")))


class Queries:
    """For any thread. Raises `InputError` where nothing matches."""

    def __init__(self, window: Window, settings: Settings) -> None:
        self._window, self._settings = window, settings
        self._scoring = threading.Lock()

    def sessions(self, asked: Query) -> tuple[Chosen, Generator[Session, None, None]]:
        query = replace(asked, where=asked.where.over(self._settings.filter))
        if not (query.is_narrow or query.one_environment):
            return Chosen(), self._stored(query)
        # The ledger is read twice, so that only a few facts of each session are in memory.
        with closing(self._stored(query)) as stored:
            keys: list[tuple[str, str]] = []
            facts = Facts.of(_noted(each, keys, query) for each in stored)
        chosen = query.choose(facts, self._window.facts)
        if asked.is_narrow and not keys:
            raise InputError("The service has no session in this period. Widen --since and --until.")
        wanted = {keys[at] for at in (chosen.required() if asked.is_narrow else chosen).places}
        return chosen, self._only(query, wanted)

    def rows(self, query: Query) -> tuple[Chosen, Rows]:
        window, notes = self._window, Notes()
        # One at a time, as each holds a row for every session of its period.
        with self._scoring:
            chosen, sessions = self.sessions(query)
            scored = self._scored(sessions, notes)
            if blind := agents_blind_to_failure(scored.gaps, notes):
                scored = self._scored(self.sessions(query)[1], Notes(), blind)
            since, until = self._period(query)
            window.ledger.remarks_between(since, until, notes)
            note_losses([loss for loss in window.keeper.losses if loss.time >= (since or 0)], notes)
            starts = window.test_starts(scored)
            earlier = (
                self._earlier(query, starts, since, blind) if since and not query.has_period else NO_SCORES
            )
            whole = joined([earlier, scored]) if earlier else scored
            rows = window.rows(whole, notes, window.keeper.clock.now(), len(earlier))
            if query.moving and since and min(starts.values(), default=since) < since:
                rows = replace(rows, cut=since / SECOND)
            return chosen, rows

    def _earlier(
        self, query: Query, starts: dict[TestKey, int], until: int, blind: dict[str, Blindness]
    ) -> Scores:
        """The sessions that the filter finds in running tests, from before the window."""
        if (since := min(filter(None, starts.values()), default=until)) >= until:
            return NO_SCORES
        try:
            sessions = self.sessions(replace(query, since=since, until=until))[1]
        except InputError:
            return NO_SCORES
        scored = self._scored(sessions, Notes(), blind)
        begun = scored.tests.numbers(lambda own: min(filter(None, map(starts.get, own)), default=until))
        return taken(scored, scored.start >= begun)

    def _scored(
        self,
        sessions: Generator[Session, None, None],
        notes: Notes,
        blind: dict[str, Blindness] | None = None,
    ) -> Scores:
        def scored() -> Iterator[Scored]:
            for session in sessions:
                try:
                    blindness = (blind or {}).get(session.agent, SIGHTED)
                    yield Scored.of(session, self._settings.horizon, blindness, self._window.families)
                except BAD_VALUE as error:
                    notes.add_unreadable("session", session.agent, error)

        with closing(sessions):
            return Scores.of(scored())

    def _only(self, query: Query, wanted: set[tuple[str, str]]) -> Generator[Session, None, None]:
        with closing(self._stored(query)) as stored:
            yield from (each for each in stored if (each.agent, each.id) in wanted)

    def _stored(self, query: Query) -> Generator[Session, None, None]:
        since, until = self._period(query)
        return self._window.sessions(since, until, under_way=query.under_way and query.has_period)

    def _period(self, query: Query) -> tuple[int | None, int | None]:
        return (query.since, query.until) if query.has_period or query.needs_all_time else self._window.period


def _noted(session: Session, keys: list[tuple[str, str]], query: Query) -> Fact:
    keys.append((session.agent, session.id))
    return query.fact(session)
