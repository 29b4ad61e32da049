"""What a session cost and how long its turns took, or why that is unknown."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.families import Families
from netlift_estimator._model.ids import shown
from netlift_estimator._model.likeness import are_alike, is_public
from netlift_estimator._model.lists import first_few
from netlift_estimator._model.prices import listed_cost
from netlift_estimator._model.session import ModelRequest, Session, Turn
from netlift_estimator._model.span import SECOND, is_dated

_SHORTEST_TURN = SECOND // 1000
"""A log that gives a turn one time for all of its events has them numbered within less."""
_MODELS_SHOWN = 5
_UNNAMED = "calls that name no model"


class Unpriced(NamedTuple):
    """What keeps a session's cost unknown."""

    counted: bool
    """Whether any of its calls has tokens or a cost."""
    uncounted: bool
    bare_total: bool
    models: frozenset[str]
    """Those without a price."""

    @property
    def unknown(self) -> bool:
        return not self.counted or self.uncounted or self.bare_total or bool(self.models)


def priced(session: Session, families: Families) -> Session:
    """A copy in which each call has its cost, if that can be known."""
    if not any(request.usage for turn in session.turns for request in turn.requests):
        return session
    own_price = cache(families.own_price)

    def with_cost(request: ModelRequest, turn: Turn) -> ModelRequest:
        if request.cost is not None or (usage := request.usage) is None:
            return request
        names = _names(request, turn, families)
        if price := next(filter(None, map(own_price, names)), None):
            return replace(request, cost=price.of(usage))
        when = request.start if is_dated(request.start) else time.time_ns()
        costs = (
            listed_cost(each, usage, when) for name in names for each in _listings(name, request, families)
        )
        return replace(request, cost=next((cost for cost in costs if cost is not None), None))

    turns = [
        replace(turn, requests=tuple(with_cost(each, turn) for each in turn.requests))
        for turn in session.turns
    ]
    return replace(session, turns=turns)


def _names(request: ModelRequest, turn: Turn, families: Families) -> list[str]:
    """The model that answered, and then the name that it was asked by, unless that means another model."""
    asked, responder = request.model or (None if request.subagent else turn.model), request.responder
    if asked and responder:
        meant = families.aliases.get(asked, asked)
        is_other = is_public(meant) and not are_alike(meant, responder)
        return [responder] if is_other else [responder, asked]
    return [name for name in (responder, asked) if name]


def _listings(name: str, request: ModelRequest, families: Families) -> tuple[str, ...]:
    """An alias may say what a deployment serves, or be only a label for models whose prices differ."""
    if (alias := families.aliases.get(name)) is None:
        return (name,)
    return (name, alias) if name == request.responder else (alias, name)


def unpriced_of(session: Session) -> Unpriced:
    """`session` is `priced`."""
    calls = [(request, turn) for turn in session.turns for request in turn.requests]
    return Unpriced(
        counted=any(request.usage or request.cost is not None for request, _ in calls),
        uncounted=any(map(_is_uncounted, session.turns)),
        bare_total=any(_hides_tokens(turn) for turn in session.turns),
        models=frozenset(
            request.responder or request.model or (None if request.subagent else turn.model) or _UNNAMED
            for request, turn in calls
            if request.usage and request.cost is None
        ),
    )


def _is_uncounted(turn: Turn) -> bool:
    """A call that failed is not billed, and nor is a turn that ended before any."""
    if answered := [request for request in turn.requests if request.usage or not request.failed]:
        # Sub-agents' calls alone do not tell what the main thread used.
        main = not turn.answered or any(not request.subagent for request in answered)
        return not main or any(request.usage is None and request.cost is None for request in answered)
    return (turn.answered or bool(turn.tools)) and not turn.has_bare_total


def _hides_tokens(turn: Turn) -> bool:
    return turn.has_bare_total and not any(each.usage is None and not each.failed for each in turn.requests)


def cost_of(session: Session) -> float | None:
    """In dollars. `session` is `priced`."""
    if unpriced_of(session).unknown:
        return None
    return sum(request.cost or 0.0 for turn in session.turns for request in turn.requests)


def turn_seconds(session: Session) -> tuple[float, ...]:
    timed = (turn for turn in session.turns if turn.human and is_dated(turn.start))
    return tuple(
        round(time / SECOND, 3) for turn in timed if (time := turn.end - turn.start) >= _SHORTEST_TURN
    )


def about_unpriced(sessions: Mapping[tuple[str, Unpriced], int]) -> Iterator[str]:
    """Given sessions counted by agent. One that never counts a call's tokens has not asked for costs."""
    agents: dict[str, Counter[Unpriced]] = defaultdict(Counter)
    for (agent, unpriced), count in sessions.items():
        agents[agent][unpriced] += count
    for agent, kinds in sorted(agents.items()):
        unknown = sum(count for each, count in kinds.items() if each.unknown)
        if unknown and any(each.counted for each in kinds):
            said = f"{agent}: The cost of {unknown:,} of {kinds.total():,} sessions is unknown, and left out."
            yield " ".join([said, *_cures(kinds)])


def _cures(kinds: Counter[Unpriced]) -> Iterator[str]:
    models: Counter[str] = Counter()
    for each, count in kinds.items():
        models.update(dict.fromkeys(each.models, count))
    if names := commonest_first(models):
        listed = first_few([name if name == _UNNAMED else shown(name) for name in names], _MODELS_SHOWN)
        yield (
            f"In {sum(count for each, count in kinds.items() if each.models):,}, there is no price for "
            f"{listed}: add it under [models.prices] with --models FILE."
        )
    if uncounted := sum(
        count for each, count in kinds.items() if each.uncounted or not (each.counted or each.bare_total)
    ):
        yield (
            f"In {uncounted:,}, a call or a turn has no token counts: have streams include their usage, or "
            "call netlift.usage()."
        )
    if bare := sum(count for each, count in kinds.items() if each.bare_total):
        yield (
            f"In {bare:,}, a turn has only a total of tokens: record them on each call, or import the logs "
            "again if netlift 0.1 stored them."
        )
