"""Which agent's session a vote belongs to. The button is often in another service than the agent."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._readers.traces.records import Record

Holders = Mapping[str, Collection[str | None]]
"""The agents that have a session of one id, each with the ids of its turns."""
Elsewhere = Callable[[str], Holders]
"""For a session id, what is known beyond the spans at hand."""


def nowhere(_: str) -> Holders:
    return {}


def addressed(
    votes: list[Record], sessions: Mapping[tuple[str, str], list[Record]], elsewhere: Elsewhere, notes: Notes
) -> list[tuple[str, Record]]:
    """Each vote with its agent. One that several agents could claim stays its sender's, uncounted."""
    holders = _holders({vote.session_id for vote in votes}, sessions, elsewhere)
    found = []
    for vote in votes:
        agents = _claimants(vote, holders[vote.session_id or ""])
        if len(agents) > 1:
            notes.add(
                "Left out {n} feedback span(s) whose session id several agents have. Name the agent with "
                "agent=, or the turn with turn=.",
                f"session {vote.session_id} of {' and '.join(sorted(agents)[:3])}",
                trace=vote.trace_id,
            )
            vote.work = None
        found.append((agents[0] if len(agents) == 1 else vote.agent, vote))
    return found


def _claimants(vote: Record, holders: Holders) -> list[str]:
    named = vote.vote == "addressed"
    with_turn = [agent for agent, turns in holders.items() if vote.turn_id and vote.turn_id in turns]
    if len(with_turn) == 1 and not (named and vote.agent in holders):
        return with_turn
    if named or vote.agent in (with_turn or holders):
        return [vote.agent]
    return with_turn or list(holders)


def _holders(
    ids: Collection[str | None], sessions: Mapping[tuple[str, str], list[Record]], elsewhere: Elsewhere
) -> dict[str, dict[str, set[str | None]]]:
    found: dict[str, dict[str, set[str | None]]] = defaultdict(dict)
    for id in filter(None, ids):
        found[id] = {agent: set(turns) for agent, turns in elsewhere(id).items()}
    for (agent, id), records in sessions.items():
        if id in ids and any(isinstance(record.work, Turn | ToolCall) or record.part for record in records):
            turns = found[id].setdefault(agent, set())
            for record in records:
                turns.update(record.work.ids if isinstance(record.work, Turn) else (record.turn_id,))
    return found
