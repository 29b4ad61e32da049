"""Finds the sub-agents that ran in another process, where they could not know that they were one.

Their turns look like the user's. A user may also write while the agent works, so overlap alone is no proof.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._model.span import SECOND
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.lineage import Lineage
from netlift_estimator._readers.traces.parts import Run, Use
from netlift_estimator._readers.traces.records import ModelCall, Record

_NEIGHBOURS = 16
"""How many running turns, or calls, are looked at. An id that many users share can have thousands."""
_LEAST_WORK = 0.05
"""As a share of the turn that it serves."""


def mark_subagents(records: list[Record]) -> None:
    """Gives each such turn's work to the turn that it served. `records` are distinct and in time order."""
    own: dict[str | None, list[Record]] = defaultdict(list)
    foreign: dict[str | None, list[Record]] = defaultdict(list)
    for record in records:
        if isinstance(record.work, Turn) and record.dialect == native.NAME:
            own[record.session_id].append(record)
        elif record.part and isinstance(record.part, Run) and record.part.outermost and not record.part.stage:
            foreign[record.session_id].append(record)
    doubtful = [turns for id, turns in (foreign | own).items() if id is not None and _are_entangled(turns)]
    if not doubtful:
        return
    evidence = _Evidence(records, doubtful)
    hosts = {
        (turn.session_id, _label(turn)): host for each in doubtful for turn, host in evidence.hosts(each)
    }
    delegated: dict[Record, list[str]] = defaultdict(list)
    for record in records if hosts else ():
        if host := hosts.get((record.session_id, record.run)) or hosts.get(
            (record.session_id, record.turn_id)
        ):
            if isinstance(record.work, Turn):
                delegated[host].append(record.work.id)
            _hand_over(record, host)
    for host, ids in delegated.items():
        if isinstance(host.work, Turn):
            host.work.delegated += tuple(ids)


def _are_entangled(turns: list[Record]) -> bool:
    overlap = any(later.start < earlier.end for earlier, later in pairwise(turns))
    return overlap or len({turn.trace_id for turn in turns}) < len(turns)


def _label(turn: Record) -> str | None:
    """What the spans of its work bear."""
    return turn.turn_id if turn.native else turn.run


def _entrance(turn: Record) -> tuple[str, bool]:
    """A user's messages come in through the same functions, and a worker seldom knows the user."""
    return turn.name, turn.user is not None


class _Evidence:
    def __init__(self, records: list[Record], sessions: list[list[Record]]) -> None:
        turns = {turn for each in sessions for turn in each}
        traces = {turn.trace_id for turn in turns}
        traced = [record for record in records if record.trace_id in traces]
        self._lineage = Lineage(traced, turns.__contains__)
        self._calls: dict[str, list[Record]] = defaultdict(list)
        for record in traced:
            call = record.part.stated if isinstance(record.part, Use) else record.work
            if isinstance(call, ToolCall) and not call.shell:
                self._calls[record.trace_id].append(record)

    def hosts(self, turns: list[Record]) -> Iterator[tuple[Record, Record]]:
        """Each sub-agent's turn of one session id, with the user's turn that it served."""
        candidates = list(self._candidates(turns))
        usual = {_entrance(turn) for turn, others in candidates if not others}
        served: dict[Record, Record] = {}
        for turn, others in candidates:
            stranger = _entrance(turn) not in usual
            if host := next((other for other in others if self._serves(turn, other, stranger)), None):
                served[turn] = served.get(host, host)
        return iter(served.items())

    def _candidates(self, turns: list[Record]) -> Iterator[tuple[Record, list[Record]]]:
        """Each turn with the earlier ones that it descends from or began in, the nearest first."""
        running: list[Record] = []
        earlier: set[Record] = set()
        for turn in turns:
            running = [other for other in running[-_NEIGHBOURS:] if other.end > turn.start]
            above = self._lineage.above(turn)
            others = [*([above] if above in earlier else []), *reversed(running)]
            yield turn, [other for other in others if other is not None and _may_serve(turn, other)]
            running.append(turn)
            earlier.add(turn)

    def _serves(self, turn: Record, host: Record, stranger: bool) -> bool:
        if self._lineage.above(turn) is host and turn.start < host.end:
            return True
        stranger = stranger and not _is_a_peer(turn, host)
        alike = (turn.agent, turn.user) == (host.agent, host.user)
        if _lies_within(turn, host):
            if alike and turn.name == host.name:
                return False
            # An endpoint that only passes the user's words to the running turn returns at once.
            works = not alike or turn.end - turn.start >= _LEAST_WORK * (host.end - host.start)
            return (stranger and works) or self._fills_a_call(turn, host)
        # It outlasts the host, as a job that nobody waits for does, and as a user's next message does.
        apart = turn.agent != host.agent or (host.user is not None and turn.user is None)
        return stranger and apart and turn.name != host.name

    def _fills_a_call(self, turn: Record, host: Record) -> bool:
        """A tool that hands work to a sub-agent spends its time waiting for it."""
        calls = self._calls[host.trace_id]
        begun = bisect_right(calls, turn.start, key=lambda call: call.start)
        return any(
            call.start >= host.start
            and _lies_within(turn, call)
            and 2 * (turn.end - turn.start) >= call.end - call.start
            for call in calls[max(0, begun - _NEIGHBOURS) : begun]
        )


def _may_serve(turn: Record, host: Record) -> bool:
    """Unrelated agents may number their sessions alike."""
    same_user = turn.user is None or host.user is None or turn.user == host.user
    return same_user and turn.start > host.start and _label(turn) != _label(host)


def _is_a_peer(turn: Record, other: Record) -> bool:
    """Another agent that has the user first-hand: it alone knows who that is, or it got the same message."""
    if turn.agent == other.agent:
        return False
    if turn.user is not None and other.user is None:
        return True
    if isinstance(turn.work, Turn) and isinstance(other.work, Turn):
        said = [(each.features, each.probabilities) for each in (turn.work, other.work)]
        return bool(turn.work.features) and said[0] == said[1]
    return False


def _lies_within(inner: Record, outer: Record) -> bool:
    """Two machines' clocks differ a little."""
    slack = min(SECOND, (inner.end - inner.start) // 20)
    return inner.start < outer.end and inner.end <= outer.end + slack


def _hand_over(record: Record, host: Record) -> None:
    work = record.work
    if isinstance(work, Turn):
        record.work = None
    elif isinstance(work, ToolCall | ModelCall):
        work.subagent = True
    elif work is not None:
        return
    if isinstance(record.part, Run):
        record.part.outermost = False
    record.agent, record.turn_id, record.run, record.subagent = host.agent, host.turn_id, host.run, True
