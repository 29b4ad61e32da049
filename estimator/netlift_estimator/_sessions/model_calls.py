"""A turn's calls of models and its tokens, each counted once however many records tell of it."""

from dataclasses import replace
from operator import attrgetter

from netlift_estimator._model.likeness import are_alike
from netlift_estimator._model.session import ModelRequest, Turn
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.coding_agents.reports import ReplyReport
from netlift_estimator._readers.traces.records import ModelCall, Record

_NEIGHBOURS = 16
"""How many traced calls, the latest first, a stated usage may be about."""


def repeated_calls(records: list[Record]) -> set[Record]:
    """A sub-agent's call can be in its own log and in its parent's, at other times. The fuller one stands.

    So does a side call over the same call as it was sent while it passed for a turn.
    """
    fullest: dict[str, tuple[tuple[int, bool], Record]] = {}
    repeated = set()
    for record in records:
        if isinstance(record.work, ModelCall) and record.dialect == native.IMPORTED:
            this = (record.work.tokens or 0, record.work.subagent), record
            if (other := fullest.setdefault(record.span_id, this)) is not this:
                less, fullest[record.span_id] = (other, this) if this[0] > other[0] else (this, other)
                repeated.add(less[1])
    return repeated


def count_calls(turn: Turn, calls: list[tuple[Record, ModelCall]]) -> None:
    """Sets the turn's `requests` and `tokens`. `calls` are in time order."""
    requests: list[ModelRequest] = []
    unclaimed: list[int] = []
    totals = [turn.tokens]
    counts: list[int | None] = []
    for record, call in calls:
        own, tokens = requests_of(record, call), call.tokens
        if call.stated and own and (at := _traced(own[0], call.model, requests, unclaimed)) is not None:
            traced = requests[at]
            requests[at] = replace(traced, usage=traced.usage or own[0].usage, cost=own[0].cost)
            unclaimed.remove(at)
            own, tokens = [], None if traced.usage else tokens
        elif not call.stated:
            unclaimed += range(len(requests), len(requests) + len(own))
            del unclaimed[:-_NEIGHBOURS]
        requests += own
        (totals if call.summary else counts).append(tokens)
    if known := [count for count in counts if count is not None]:
        totals.append(sum(known))
    turn.tokens = max((total for total in totals if total is not None), default=None)
    turn.requests = tuple(sorted(requests, key=attrgetter("start")))


def requests_of(record: Record, call: ModelCall) -> list[ModelRequest]:
    found = call.requests
    # A coding agent reports a reply's words apart from its call, which alone has the tokens.
    if isinstance(call, ReplyReport) and (call.failed or call.tokens is not None):
        found = (ModelRequest(record.start, record.end, call.model, failed=call.failed, usage=call.usage),)
    if not call.subagent:
        return list(found)
    return [each if each.subagent else replace(each, subagent=True) for each in found]


def _traced(
    stated: ModelRequest, model: str | None, requests: list[ModelRequest], unclaimed: list[int]
) -> int | None:
    """The place of the call that `netlift.usage` tells of: one with its counts, or else one without any."""
    uncounted = []
    for at in reversed(unclaimed):
        traced = requests[at]
        names = [name for name in (traced.model, traced.responder) if name]
        if traced.failed or traced.subagent != stated.subagent:
            continue
        if stated.usage and traced.usage:
            same_input = stated.usage.given in (traced.usage.given, traced.usage.input)
            if same_input and stated.usage.made in (traced.usage.made, traced.usage.output):
                return at
        elif not (model and names) or any(are_alike(model, name) for name in names):
            uncounted.append(at)
    return uncounted[0] if uncounted else None
