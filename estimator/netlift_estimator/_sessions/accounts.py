"""A coding agent's session may be known from its log, its telemetry, imported or live, and SpecStory."""

from bisect import bisect_left, bisect_right
from collections import Counter

from netlift_estimator._model.session import Feedback, Turn
from netlift_estimator._model.span import SECOND, is_dated
from netlift_estimator._readers.traces import coding_agents, native
from netlift_estimator._readers.traces.records import HISTORY, TELEMETRY, ModelCall, Record
from netlift_estimator._sessions.model_calls import requests_of

_LIVE = "live"
_RANKS = {None: 0, TELEMETRY: 1, _LIVE: 2, HISTORY: 3}
_SAME_MOMENT = 2 * SECOND
"""How far apart two accounts may date one event."""


def has_several_accounts(records: list[Record]) -> bool:
    kinds = {(record.dialect, record.retold_from): record for record in records}
    return len(set(map(_rank, kinds.values())) - {None}) > 1


def dated_or_undated(records: list[Record]) -> list[Record]:
    """Nothing joins an account without times to one with them, so that with more turns stands."""
    if is_dated(records[0].start) or not is_dated(records[-1].start):
        return records
    undated = [record for record in records if not is_dated(record.start)]
    dated = records[len(undated) :]
    ranks = set(map(_rank, undated))
    if None in ranks or not has_several_accounts(records) or not ranks.isdisjoint(map(_rank, dated)):
        return records
    return undated if len(_turns(undated)) > len(_turns(dated)) else dated


def counted_once(records: list[Record]) -> list[Record]:
    """Each account stands up to its end, and the next tells what came after. The log shows most.

    `records` are one session's, in time order.
    """
    accounts: list[list[Record]] = [[] for _ in _RANKS]
    for record in records:
        if record.work and not isinstance(record.work, Feedback) and (rank := _rank(record)) is not None:
            accounts[rank].append(record)
    known: list[Record] = []
    for account in accounts:
        new = _after(known, account) if known else account
        later = set(new)
        repeated = [record for record in account if record not in later]
        aside = _side_calls_missing(known, repeated)
        for record in set(repeated).difference(aside):
            record.work = None
        known += aside + new
    return records


def _rank(record: Record) -> int | None:
    if record.dialect == native.IMPORTED:
        return _RANKS.get(record.retold_from, 0)
    return _RANKS[_LIVE] if record.dialect in coding_agents.NAMES else None


def _after(known: list[Record], account: list[Record]) -> list[Record]:
    starts, turns = [turn.start for turn in _turns(known)], _turns(account)
    if turns and not any(map(is_dated, starts)):
        # Only a sub-agent's log is there, or one without times, by which to join another. The longer stands.
        if len(turns) < len(starts):
            return []
        for record in known:
            record.work = None
        known.clear()
        return account
    end = max(record.end for record in known)
    later = (turn.start for turn in turns if turn.start > max(end, max(starts, default=0) + _SAME_MOMENT))
    resumes = next(later, None)
    return [
        record
        for record in account
        if (resumes is not None and record.start >= resumes)
        or (record.start > end + _SAME_MOMENT and not isinstance(record.work, Turn))
    ]


def _side_calls_missing(known: list[Record], repeated: list[Record]) -> list[Record]:
    """A log leaves out what its agent asks a model on the side, which is paid for all the same.

    Accounts differ on a call's time, its model's name and its output, but not on the size of its input.
    """
    sizes = Counter(map(_input_size, known))
    sizes.subtract(_input_size(record) for record in repeated if not _is_aside(record))
    own_starts, turns = [turn.start for turn in _turns(repeated)], _turns(known)
    missing = []
    for record in filter(_is_aside, repeated):
        size = _input_size(record)
        sizes[size] -= 1
        if not size or sizes[size] >= 0:
            continue
        missing.append(record)
        if turns and (own := bisect_right(own_starts, record.start)):
            # A router is asked before the log has the message, so time alone gives the turn before.
            record.turn_id = _nearest(turns, own_starts[own - 1]).turn_id
    return missing


def _nearest(turns: list[Record], time: int) -> Record:
    at = bisect_left(turns, time, key=lambda turn: turn.start)
    return min(turns[max(0, at - 1) : at + 1], key=lambda turn: abs(turn.start - time))


def _turns(records: list[Record]) -> list[Record]:
    return [record for record in records if isinstance(record.work, Turn)]


def _is_aside(record: Record) -> bool:
    return isinstance(record.work, ModelCall) and record.work.subagent


def _input_size(record: Record) -> int:
    requests = requests_of(record, record.work) if isinstance(record.work, ModelCall) else []
    return sum(request.usage.given for request in requests if request.usage)
