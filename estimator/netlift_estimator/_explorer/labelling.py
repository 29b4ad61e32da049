"""The queue of sessions that people label, one task at a time and blind to the arm."""

import hmac
import secrets
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from netlift_estimator._explorer.source import Source, View
from netlift_estimator._judge.blind import BlindTurn, blind
from netlift_estimator._judge.sample import in_random_order, raised_chances, ratable
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.ratings import JUDGE, LABELS, SCORE, Ending, RatedTask, Rating, Subject
from netlift_estimator._model.results import Agreement
from netlift_estimator._model.session import Session
from netlift_estimator._outcomes.rated import agreements_among
from netlift_estimator._outcomes.tasks import cut_tasks

_CHARACTERS = 200_000


@dataclass(frozen=True, slots=True)
class Lock:
    """What a browser must show to label."""

    token: str | None = None
    refusal: str | None = None
    """Why nobody may."""

    def pass_for(self, token: str) -> str:
        """For a cookie, which then opens nothing else."""
        return hmac.new(token.encode(errors="replace"), b"labels", "sha256").hexdigest()

    def admits(self, shown: str) -> bool:
        expected = self.pass_for(self.token or "").encode()
        return not self.refusal and (
            not self.token or hmac.compare_digest(expected, shown.encode(errors="replace"))
        )


class Next(NamedTuple):
    key: str
    turns: list[BlindTurn]
    tasks: tuple[RatedTask, ...]
    task: int


class Standing(NamedTuple):
    labelled: int
    sessions: int
    next: Next | None
    agreements: dict[str, list[Agreement]]


class Queue:
    def __init__(self, source: Source) -> None:
        self._source, self._changing = source, threading.Lock()
        self.nonce = secrets.token_hex(16)
        """Only our own forms have it, so another site cannot post one."""

    def standing(self, view: View, agent: str) -> Standing:
        order, labels = self._order(view, agent), self._source.ratings.by(LABELS)
        done = {subject for subject, each in labels.items() if each.complete}
        left = (self._session(subject) for subject in order if subject not in done)
        found = None
        if session := next(filter(None, left), None):
            tasks = had.tasks if (had := labels.get(session.subject)) else _unlabelled(session)
            at = next(at for at, task in enumerate(tasks) if not task.outcome)
            found = Next(_key(session.subject), blind(session, _CHARACTERS), tasks, at)
        return Standing(len(done.intersection(order)), len(order), found, self._agreements(view, agent))

    def label(self, view: View, agent: str, key: str, task: int, outcome: Ending | None) -> None:
        """None takes a label back."""
        store, order = self._source.ratings, self._order(view, agent)
        erasures = store.erasures
        place = next((at for at, subject in enumerate(order) if _key(subject) == key), None)
        if place is None or (session := self._session(order[place])) is None:
            raise InputError(
                "This session has changed or gone since it was shown, so the label was not saved."
            )
        with self._changing:
            labels = store.by(LABELS)
            blank = Rating(
                order[place], LABELS, _unlabelled(session), (place + 1) / len(order), 0, session.start
            )
            had = labels.get(order[place], blank)
            if not 0 <= task < len(had.tasks):
                raise InputError("The session has no such task.")
            tasks = tuple(
                each._replace(outcome=outcome) if at == task else each for at, each in enumerate(had.tasks)
            )
            store.put(replace(had, tasks=tasks, time=time.time_ns()), erasures)
            store.set_chances(raised_chances(order, place + 1, labels), LABELS)

    def _order(self, view: View, agent: str) -> list[Subject]:
        if view.queue is None:
            view.queue = in_random_order(ratable(view.rows))
        return [each for each in view.queue if each.agent == agent] if agent else view.queue

    def _session(self, subject: Subject) -> Session | None:
        found = self._source.sessions([(subject.agent, subject.id)])
        return next((each for each in found if each.subject == subject), None)

    def _agreements(self, view: View, agent: str) -> dict[str, list[Agreement]]:
        """With the labels that no run has read yet."""
        ratings, rows = self._source.ratings.in_use(), defaultdict(list)
        sessions = view.rows.sessions
        scores = sessions.outcome(SCORE)
        for key, at in sessions.find({subject[:2] for subject in ratings}):
            if agent in ("", key[0]) and (own := ratings.get(Subject(*key, int(sessions.fingerprint[at])))):
                rated = (own[rater].score if rater in own else None for rater in (LABELS, JUDGE))
                rows[key[0]].append([*rated, scores[at]])
        return {
            name: agreements_among(
                name, dict(zip((LABELS, JUDGE, SCORE), np.array(own, float).T, strict=True))
            )
            for name, own in sorted(rows.items())
        }


def _key(subject: Subject) -> str:
    """An id may name the arm."""
    return blake2b(ascii(tuple(subject)).encode(), digest_size=12).hexdigest()


def _unlabelled(session: Session) -> tuple[RatedTask, ...]:
    tasks, first = [], 0
    for task in cut_tasks(session):
        tasks.append(RatedTask(first, None))
        first += len(task.turns)
    return tuple(tasks)
