"""The sessions that estimates rest on: whole in the ledger, and as columns of scores in memory."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from netlift_estimator._backends.backend import Backend
from netlift_estimator._labels.labeller import DEFAULT_LABELLER, Labeller
from netlift_estimator._model.column import Coded, taken
from netlift_estimator._model.durations import before
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import DAY
from netlift_estimator._model.team import BySession, TeamOutcome
from netlift_estimator._outcomes.coding import coding_agents
from netlift_estimator._outcomes.gaps import agents_blind_to_failure
from netlift_estimator._outcomes.team import Team
from netlift_estimator._pipeline.earlier import MOST_EARLIER, PAUSE, TestKey, first_starts, unbroken
from netlift_estimator._pipeline.query import Chosen, Query
from netlift_estimator._pipeline.saved import SavedScores
from netlift_estimator._pipeline.scorer import Piece, Scorer
from netlift_estimator._pipeline.scores import NO_SCORES, Scores
from netlift_estimator._pipeline.scoring import Rows, note_future, scored_rows
from netlift_estimator._service.held import Change, Held
from netlift_estimator._service.settings import Settings
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._sessions.outcomes import note_waiting
from netlift_estimator._stats.study import Ints
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._store.ledger.updating import catch_up
from netlift_estimator._store.losses import note_losses
from netlift_estimator._workers import Workers

_JOINED_AT_ONCE = 200
_END = 2**63 - 1


class Window:
    def __init__(
        self,
        backend: Backend,
        keeper: Keeper,
        settings: Settings,
        labeller: Labeller = DEFAULT_LABELLER,
        families: Families | None = None,
    ) -> None:
        self.keeper, self.ledger = keeper, keeper.ledger
        self.labeller, self.families = labeller, families or Families()
        self._backend, self._settings = backend, settings
        self._workers = Workers(settings.workers, settings.cluster)
        self._query = Query(where=settings.filter)
        self._scorer = Scorer(settings.horizon, self.families, labeller.scorer, self._query)
        self._saved, self._held = SavedScores(self.ledger, self._workers), Held()
        self._loaded_since: int | None = None
        self._starts: dict[TestKey, int] = {}
        """Of the running tests."""
        self._scored = NO_SCORES
        self.period = 0, 0
        self.facts = NO_SCORES.facts
        """Of the latest run's sessions, in every environment."""
        self.chosen = Chosen()
        self.waiting: list[TeamOutcome] = []
        """The outcomes whose sessions the latest run did not know."""

    def sessions(
        self, since: int | None, until: int | None, *, under_way: bool = False
    ) -> Generator[Session, None, None]:
        """For any thread. With `under_way`, also the earlier ones that may have gone on after `since`."""
        first, marked_from = since, None
        if under_way and since is not None:
            facts = self.facts
            first = int(facts.start[facts.end >= since].min(initial=since))
            marked_from = since - DAY
        with closing(self.ledger.sessions(first, until, marked_from)) as stored:
            for session in stored:
                if (session.agent, session.id) not in self._held.unscored:
                    yield self._marked(session)

    def _marked(self, session: Session) -> Session:
        session.scorer, session.of_coding_agent = (
            self._scorer.model,
            self._scorer.coding.get(session.agent, False),
        )
        return session

    def named(self, keys: Sequence[SessionKey]) -> list[Session]:
        """With their outcomes. For any thread."""
        return list(self.with_outcomes(self._marked(each) for each in self.ledger.named(keys)))

    def outcomes(self, keys: Collection[SessionKey], notes: Notes) -> BySession:
        """For any thread."""
        with self.ledger.committed_index() as index:
            return self.keeper.outcomes.of(keys, index, notes)

    def with_outcomes(self, sessions: Iterator[Session]) -> Iterator[Session]:
        """For any thread."""
        while some := list(islice(sessions, _JOINED_AT_ONCE)):
            found = self.outcomes([(each.agent, each.id) for each in some], Notes())
            ratings = self.keeper.ratings.of([each.subject for each in some])
            for each in some:
                outcomes = found.get((each.agent, each.id), {})
                yield replace(
                    each, outcomes=outcomes, ratings=ratings.get(each.subject, {}) if ratings else {}
                )

    def test_starts(self, sessions: Scores) -> dict[TestKey, int]:
        """Of these sessions' tests, or 0 for one that the window does not have. For any thread."""
        starts = self._starts
        return {test: starts.get(test, 0) for own in sessions.tests.values for test in own}

    def scored(self) -> Scores:
        """Those that counted in the latest run, in order of their start. Only for the thread that runs."""
        return self._scored

    def reload(self) -> None:
        """Has the next run take every score from the ledger again."""
        self._held, self._loaded_since, self._starts, self._scored = Held(), None, {}, NO_SCORES

    def refreshed(self, now: int, check: Callable[[], None] = lambda: None) -> Rows:
        """Reads what changed. A reading that fails, or in which `check` raises, changes nothing."""
        return self.keeper.despite_damage(lambda: self._refreshed(now, check), self.reload)

    def _refreshed(self, now: int, check: Callable[[], None]) -> Rows:
        settings, notes = self._settings, Notes()
        since = before(now, settings.window)
        self._scorer = replace(self._scorer, since=since)
        try:
            if self._loaded_since is None or since < self._loaded_since:
                # At the start, and when the clock has gone back.
                self.reload()
                self._held.add(self._from(since, _END, check))
            self._loaded_since = since
            self._held.change(self._changes(since, notes, check))
            self._loaded_since = since
        except Exception:
            # Text is due for deletion during an outage of the backend or the cluster too.
            with suppress(InputError):
                self.keeper.expire(now, settings.retention, settings.session_retention)
            raise
        self.waiting = self.keeper.expire(now, settings.retention, settings.session_retention)
        self.period = since, now + DAY
        self._reach_back(before(now, settings.session_retention), check)
        self._settle(notes, check)
        with suppress(InputError):
            # They only spare a restart some work, which is no reason to fail a run on a full disk.
            self._saved.save(self._held.scores, since, now, self._scorer, check)
        self._note_left_out(notes)
        held, inside = self._held.scores, self._choose()
        up_to_now = held.take(held.start < self.period[1])
        places = self._query.choose(up_to_now.facts).places if held and held.start[0] < since else inside[:0]
        earlier = places[held.start[places] < since]
        return self.rows(held.take(np.concatenate([earlier, inside])), notes, now, len(earlier))

    def rows(self, scores: Scores, notes: Notes, now: int, earlier: int = 0) -> Rows:
        """For any thread. Outcomes and ratings are joined afresh, as they change while `scores` stay."""
        settings, waiting, keeper = self._settings, self.waiting, self.keeper
        given = self.outcomes(scores.keys(), notes) if keeper.outcomes else {}
        note_waiting(waiting, notes)
        scores = scores.rated(keeper.ratings.in_use(int(scores.start.min()) if scores else 0))
        rows = scored_rows(
            scores, notes, horizon=settings.horizon, now=now, families=self.families, earlier=earlier
        )
        return replace(rows, waiting_outcomes=len(waiting), by=settings.segments).with_outcomes(
            Team(given, settings.of_outcomes, now)
        )

    def _from(self, since: int, until: int, check: Callable[[], None]) -> Iterator[Piece]:
        for scores, unscored in self._saved.between(since, until, self._scorer, check):
            inside = (scores.start >= since) & (scores.start < until)
            yield Piece(scores if inside.all() else taken(scores, inside), unscored)

    def _changes(self, since: int, notes: Notes, check: Callable[[], None]) -> Iterator[Change]:
        keeper = self.keeper
        # All of the service's own spans must reach the ledger before they expire, however old they are.
        first = 0 if keeper.store else since
        with self.ledger.transaction():
            yield from catch_up(
                self.ledger,
                self._backend,
                first,
                notes,
                self.labeller,
                self._scorer,
                forgotten=keeper.forgotten,
                outcomes=keeper.outcomes,
                now=keeper.clock.stamp(),
                labels_only=self._settings.labels_only,
                workers=self._workers,
                check=check,
            )
            # Until it is known that memory has followed, the next run starts from the ledger.
            self._loaded_since = None

    def _choose(self) -> Ints:
        """Gives the rows that count."""
        held, (since, until) = self._held.scores, self.period
        present = np.flatnonzero((held.start >= since) & (held.start < until))
        self.facts = held.take(present).facts
        self.chosen = self._query.choose(self.facts)
        self._scored = held.take(present[self.chosen.places])
        return present[self.chosen.places]

    def _reach_back(self, first: int, check: Callable[[], None]) -> None:
        """Of the sessions from `first` up to the window, holds those that lead up to one of its tests."""
        self._choose()
        since, starts = self.period[0], first_starts(self._scored.start, self._scored.tests)
        if new := starts.keys() - self._starts.keys():
            found = list(self._traced(new, min(starts[test] for test in new), first, check))
            self._held.change((piece.scores.keys(), piece) for piece in found)
        held = self._held.scores
        older = np.flatnonzero((held.start >= first) & (held.start < since))
        kept = held.start >= since
        kept[older[unbroken(held.start[older], held.take(older).tests, starts)]] = True
        self._held.keep(kept)
        self._starts = starts

    def _traced(
        self, tests: set[TestKey], oldest: int, first: int, check: Callable[[], None]
    ) -> Iterator[Piece]:
        """Goes back through the ledger a day at a time, so that a busy test does not overshoot the limit."""
        found, until = 0, self.period[0]
        while until > max(first, oldest - PAUSE) and found < MOST_EARLIER:
            for scores, _ in self._from(max(first, until - DAY), until, check):
                if members := taken(scores, scores.tests.where(tests.intersection)):
                    found, oldest = found + len(members), min(oldest, int(members.start.min()))
                    yield Piece(members)
            until -= DAY

    def _settle(self, notes: Notes, check: Callable[[], None]) -> None:
        """Scores again those that have lost text, or whose agent is now known to be of another kind."""
        self._choose()
        held, (since, until) = self._held.scores, self.period
        present = held.take((held.start >= since) & (held.start < until))
        shown = Coded(present.shows_coding.astype(np.intp), [False, True])
        coding = coding_agents(present.agent.paired(shown).counts())
        self._scorer = replace(
            self._scorer,
            blind=agents_blind_to_failure(self._scored.gaps, notes),
            coding={agent: agent in coding for agent in present.agent.values},
        )
        stale = {
            *held.take(self._scorer.stale(held)).keys(),
            *(key for key, _ in held.find(self.ledger.stripped)),
        }
        if stale:
            again = self._saved.again(stale, self._scorer, check)
            self._held.change(chain([(stale, Piece(NO_SCORES))], (((), piece) for piece in again)))
        self.ledger.stripped.clear()

    def _note_left_out(self, notes: Notes) -> None:
        held, (since, until) = self._held, self.period
        self.ledger.recall_remarks(since, notes)
        note_losses([loss for loss in self.keeper.losses if loss.time >= since], notes)
        note_future(held.scores.agent.take(held.scores.start >= until).tolist(), notes)
        held.unscored = {key: each for key, each in held.unscored.items() if each[0] >= since}
        for (agent, _), (_, error) in held.unscored.items():
            notes.add_unreadable("session", agent, error)
