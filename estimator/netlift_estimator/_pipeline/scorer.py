"""Sessions to `Scores`, under one service's settings. Any worker can do it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from hashlib import blake2b
from typing import NamedTuple

from netlift_estimator._model.code import code_digest
from netlift_estimator._model.collection import seldom_collecting
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import BAD_VALUE
from netlift_estimator._model.outcome_model import OutcomeModel
from netlift_estimator._model.session import Session
from netlift_estimator._model.table import Mask
from netlift_estimator._outcomes.blindness import SIGHTED, Blindness
from netlift_estimator._outcomes.coding import coding_agents, shows_coding
from netlift_estimator._pipeline.earlier import tests_of
from netlift_estimator._pipeline.query import EVERYTHING, Query
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._sessions.grouping import SessionKey
from netlift_estimator._store.ledger.bodies import decoded


class Piece(NamedTuple):
    scores: Scores
    unscored: Mapping[SessionKey, tuple[int, Exception]] = {}
    """Those with a value that cannot be used, each with its start."""


@dataclass(frozen=True, slots=True)
class Scorer:
    horizon: timedelta
    families: Families
    model: OutcomeModel | None = None
    query: Query = EVERYTHING
    since: int = 0
    """An earlier session is scored only if it is in a test."""
    blind: Mapping[str, Blindness] = field(default_factory=dict)
    coding: Mapping[str, bool] = field(default_factory=dict)
    """By agent. For any other, the sessions at hand decide."""

    @property
    def terms(self) -> str:
        """Stands for what scores depend on and do not themselves show."""
        terms = code_digest(), self.horizon, self.families, self.model, self.query.where.keys
        return blake2b(ascii(terms).encode(), digest_size=8).hexdigest()

    def __call__(self, sessions: Sequence[Session]) -> Piece:
        unknown = (each for each in sessions if each.agent not in self.coding)
        guessed = coding_agents(Counter((each.agent, shows_coding(each)) for each in unknown))
        scored, unscored = [], {}
        for session in sessions:
            if session.start >= self.since or tests_of(session.agent, session.assignments.items()):
                session.scorer = self.model
                session.of_coding_agent = self.coding.get(session.agent, session.agent in guessed)
                blindness = self.blind.get(session.agent, SIGHTED)
                try:
                    scored.append(Scored.of(session, self.horizon, blindness, self.families, self.query))
                except BAD_VALUE as error:
                    unscored[session.agent, session.id] = session.start, error.with_traceback(None)
        return Piece(Scores.of(scored), unscored)

    def of_stored(self, bodies: Iterable[bytes]) -> Piece:
        with seldom_collecting():
            return self(list(map(decoded, bodies)))

    def stale(self, scores: Scores) -> Mask:
        """Those that were scored before their agents' other sessions showed what they now do."""
        retyped: Mask = scores.of_coding_agent != scores.agent.where(self.coding.get)
        reblinded = scores.agent.paired(scores.blindness).where(
            lambda own: own[1] != self.blind.get(own[0], SIGHTED)
        )
        known = scores.agent.where(self.coding.__contains__)
        return known & (reblinded | retyped)
