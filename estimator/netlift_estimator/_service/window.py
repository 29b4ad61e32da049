"""The sessions that estimates rest on: whole in the ledger, and as rows and counts in memory."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from netlift_estimator._backends.backend import Backend
from netlift_estimator._labels.labeller import DEFAULT_LABELLER, Labeller
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._outcomes.blindness import SIGHTED, Blindness
from netlift_estimator._outcomes.coding import coding_agents, marked
from netlift_estimator._outcomes.gaps import agents_blind_to_failure
from netlift_estimator._pipeline.scoring import Rows, Scored, scored_rows
from netlift_estimator._service.settings import Settings
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._store.ledger.store import Ledger
from netlift_estimator._store.ledger.updating import catch_up

_BETWEEN_DROPS = timedelta(hours=1)


class Window:
    """`drop_before` deletes old spans, where the backend is the service's own store."""

    def __init__(
        self,
        backend: Backend,
        ledger: Ledger,
        settings: Settings,
        drop_before: Callable[[int], object] | None = None,
        labeller: Labeller = DEFAULT_LABELLER,
    ) -> None:
        self.ledger = ledger
        self.labeller = labeller
        self._backend = backend
        self._settings = settings
        self._drop_before = drop_before
        self._families = Families.load(settings.models)
        self._scored: dict[SessionKey, Scored] = {}
        self._loaded = False
        self._blind: dict[str, Blindness] = {}
        self._coding: set[str] = set()
        self._since = 0
        self._dropped_at = 0

    def sessions(self) -> Iterator[Session]:
        """Those of the latest run, for any thread. `ledger.sessions` gives any other period."""
        return (marked(session, self._coding) for session in self.ledger.sessions(self._since))

    def scored(self) -> list[Scored]:
        """Those of the latest run, in order of their start. Only for the thread that runs."""
        return list(self._scored.values())

    def refreshed(self, now: int, check: Callable[[], None] = lambda: None) -> Rows:
        """Reads what changed. A reading that fails, or in which `check` raises, changes nothing."""
        since, notes = _before(now, self._settings.window), Notes()
        if not self._loaded:
            self._score_stored(since, check, lambda _: True)
            self._loaded = True
        try:
            self._read_changes(now, since, notes, check)
        finally:
            # Text is due for deletion during a backend's outage too.
            self.ledger.expire(
                sessions_before=_before(now, self._settings.session_retention),
                text_before=_before(now, self._settings.retention),
            )
        self._since = since
        inside = sorted((one.start, key) for key, one in self._scored.items() if one.start >= since)
        self._scored = {key: self._scored[key] for _, key in inside}
        self._blind = agents_blind_to_failure([one.gaps for one in self._scored.values()], notes)
        self._coding = coding_agents((key[0], one.shows_coding) for key, one in self._scored.items())
        if stale := {key for key, one in self._scored.items() if self._is_stale(key[0], one)}:
            self._score_stored(since, check, stale.__contains__)
        self.ledger.recall_remarks(since, notes)
        return scored_rows(
            self.scored(),
            notes,
            horizon=self._settings.horizon,
            now=now,
            families=self._families,
        )

    def _read_changes(self, now: int, since: int, notes: Notes, check: Callable[[], None]) -> None:
        # While old logs arrive, some of their spans are newer to the store than this run's reading.
        importing = self._enter_changes(now, since, notes, check)
        if importing or not self._drop_before or self._dropped_at > _before(now, _BETWEEN_DROPS):
            return
        # An import may have begun during a long reading. A second one is short.
        if not self._enter_changes(now, since, notes, check):
            self._drop_before(_before(now, self._settings.retention))
            self._dropped_at = now

    def _enter_changes(self, now: int, since: int, notes: Notes, check: Callable[[], None]) -> bool:
        """True if a changed session is past the retention of spans."""
        # Spans that are older than the window must reach the ledger too before they are dropped.
        first = _before(now, self._settings.session_retention) if self._drop_before else since
        expired = _before(now, self._settings.retention)
        changed: dict[SessionKey, Scored | None] = {}
        importing = False
        with self.ledger.transaction():
            for key, session in catch_up(
                self.ledger, self._backend, first, notes, self.labeller, check=check
            ):
                changed[key] = self._score(session) if session and session.start >= since else None
                importing |= session is not None and session.turns[-1].end < expired
        for key, scored in changed.items():
            if scored is None:
                self._scored.pop(key, None)
            else:
                self._scored[key] = scored
        return importing

    def _score_stored(
        self, since: int, check: Callable[[], None], wanted: Callable[[SessionKey], bool]
    ) -> None:
        for session in self.ledger.sessions(since):
            check()
            if wanted(key := (session.agent, session.id)):
                self._scored[key] = self._score(session)

    def _is_stale(self, agent: str, one: Scored) -> bool:
        """It was scored before the agent's other sessions showed what they now do."""
        retyped = one.of_coding_agent != (agent in self._coding) and one.row.task_type != "coding"
        return retyped or one.blindness != self._blind.get(agent, SIGHTED)

    def _score(self, session: Session) -> Scored:
        blindness = self._blind.get(session.agent, SIGHTED)
        return Scored.of(marked(session, self._coding), self._settings.horizon, blindness)


def _before(now: int, length: timedelta) -> int:
    return max(0, now - length // timedelta(microseconds=1) * 1000)
