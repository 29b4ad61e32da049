"""Which session each record belongs to."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from netlift_estimator._model.event import REJECTED
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Feedback, ToolCall, Turn
from netlift_estimator._readers.traces import coding_agents, native
from netlift_estimator._readers.traces.chat.traces import settle
from netlift_estimator._readers.traces.parts import Run, Use
from netlift_estimator._readers.traces.records import TELEMETRY, UNNAMED, ModelCall, Record
from netlift_estimator._sessions.delegation import mark_subagents
from netlift_estimator._sessions.environments import split_by_environment
from netlift_estimator._sessions.voting import Elsewhere, addressed

SessionKey = tuple[str, str]
"""Agent and session id."""


def by_session(
    records: Iterable[Record], notes: Notes, elsewhere: Elsewhere
) -> dict[SessionKey, list[Record]]:
    """Each session's records in time order, whatever the order of arrival, with repeats dropped."""
    distinct: dict[tuple[int, str, str], Record] = {}
    for record in records:
        # Ids alone do not do: an SDK in a process that seeds `random` repeats them from run to run.
        place = _place(record)
        known = distinct.setdefault(place, record)
        # A log that has grown since its last import sends its last turn again, with a later end.
        if known is not record and _lateness(record) > _lateness(known):
            distinct[place] = record
    ordered = [distinct[place] for place in sorted(distinct)]
    settle(ordered)
    _share_ids_within_traces(ordered)
    mark_subagents(ordered)
    agents, votes = _Agents(ordered), []
    sessions: dict[SessionKey, list[Record]] = defaultdict(list)
    for record in ordered:
        if record.session_id is not None and record.vote:
            votes.append(record)
        elif record.session_id is not None:
            sessions[agents.sole or agents.of(record), record.session_id].append(record)
        elif isinstance(record.work, ToolCall | Feedback) or isinstance(record.part, Use):
            notes.add(
                "Left out {n} tool call(s) or feedback span(s) that belong to no session. "
                "Call them inside netlift.session(), in another process too, or set session.id on them.",
                f"trace {record.trace_id}",
                trace=record.trace_id,
            )
    voted = set()
    for agent, vote in addressed(votes, sessions, elsewhere, notes):
        voted.add(key := (agent, vote.session_id or ""))
        sessions[key].append(vote)
    for key in voted:
        sessions[key].sort(key=_place)
    return {
        (agent, name): part
        for (agent, id), own in sessions.items()
        for name, part in split_by_environment(agent, id, own).items()
    }


def _place(record: Record) -> tuple[int, str, str]:
    return record.start, record.trace_id, record.span_id


def _lateness(record: Record) -> tuple[int, ...]:
    """A log can settle work without moving its end: a result in the same millisecond, or a rejected plan.

    Of two readings that are as late, the one with more evidence for the score wins, or else that with text.
    """
    work = record.work
    if isinstance(work, ToolCall):
        ended = work.exit_code is not None, work.status != "cancelled", work.kind == REJECTED
        return record.end, *ended, len(work.acts), bool(work.input or work.output)
    if isinstance(work, Turn):
        settled = work.interrupted, len(work.retries), work.tokens or 0, work.answered, work.model is not None
        return record.end, work.probabilities is not None, *settled, work.has_text
    return record.end, (work.tokens or 0) if isinstance(work, ModelCall) else 0


class _Agents:
    """Work done in another service, such as a gateway, belongs to the agent whose turn it serves."""

    def __init__(self, records: list[Record]) -> None:
        self._by_turn: dict[tuple[str | None, str | None], set[str]] = defaultdict(set)
        self._by_session: dict[str | None, set[str]] = defaultdict(set)
        self._by_trace: dict[str, set[str]] = defaultdict(set)
        self._live: dict[str | None, str] = {}
        names = {record.agent for record in records}
        self.sole = names.pop() if len(names) == 1 else None
        """The agent of all the records, if they have one."""
        for record in () if self.sole else records:
            if record.retold_from == TELEMETRY or record.dialect in coding_agents.NAMES:
                self._live.setdefault(record.session_id, record.agent)
            if isinstance(record.work, Turn) or (record.run and isinstance(record.part, Run)):
                self._by_turn[record.session_id, record.turn_id].add(record.agent)
                self._by_session[record.session_id].add(record.agent)
                if record.native:
                    self._by_trace[record.trace_id].add(record.agent)

    def of(self, record: Record) -> str:
        if record.dialect == native.IMPORTED and record.session_id in self._live:
            # A team may give a coding agent's telemetry a name of its own, which the logs do not bear.
            return self._live[record.session_id]
        owners: Collection[str]
        if not record.native and record.trace_id in self._by_trace:
            owners = self._by_trace[record.trace_id]
        elif record.work is None and record.assignments and not record.subagent:
            owners = self._by_session.get(record.session_id, ())
        else:
            owners = self._by_turn.get((record.session_id, record.turn_id), ())
        return record.agent if record.agent in owners or len(owners) != 1 else next(iter(owners))


def _share_ids_within_traces(records: list[Record]) -> None:
    if not [record for record in records if record.session_id is None or not record.native]:
        return
    own: dict[str, set[str]] = defaultdict(set)
    named: dict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.session_id is not None:
            named[record.trace_id].add(record.session_id)
            if record.native:
                own[record.trace_id].add(record.session_id)
    for record in records:
        if isinstance(record.work, Turn) and record.trace_id not in named:
            named[record.trace_id].add(UNNAMED + record.trace_id)
    for record in records:
        # A framework's idea of the session, such as a thread id, gives way to netlift's.
        if (not record.native and len(ids := own.get(record.trace_id, set())) == 1) or (
            record.session_id is None and len(ids := named.get(record.trace_id, set())) == 1
        ):
            (record.session_id,) = ids
