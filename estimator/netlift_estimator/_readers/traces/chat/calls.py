"""Counts a tool call once, though the model's request, the tool's span and later histories all show it."""

import re
from dataclasses import dataclass, replace

from netlift_estimator._model.session import ToolCall
from netlift_estimator._readers.traces.chat.tools import as_unknown_tool, described
from netlift_estimator._readers.traces.parts import Request, Run, Step, ToolOutput, Use
from netlift_estimator._readers.traces.records import Record

_ERROR = re.compile(
    r"\w{0,40}(?:Error|Exception): |error: |Error executing tool|Traceback \(most recent call"
)


@dataclass(slots=True, eq=False)
class _Call:
    request: Request
    asked_in: Record | None = None
    span: Record | None = None
    result: ToolOutput | None = None
    unknown_tool: bool = False
    withheld: bool = False
    """The model was called again, with an input that was not recorded."""


class CallBook:
    def __init__(self, *, from_histories: bool) -> None:
        self._from_histories = from_histories
        self._calls: list[_Call] = []
        self._awaited: list[_Call] = []

    def read(self, records: list[Record]) -> None:
        """One turn's records, in time order."""
        asked: list[_Call] = []
        for record in records:
            if isinstance(step := record.part, Step):
                if step.history is None:
                    for waiting in self._awaited:
                        waiting.withheld = True
                for result in step.history.results if step.history else ():
                    if call := _take(self._awaited, result.id, result.name):
                        call.result = result
                new = [_Call(request, record) for request in (step.reply.requests if step.reply else ())]
                asked += new
                # Some models number their calls afresh in each reply.
                ids = {call.request.id for call in new}
                self._awaited = [call for call in self._awaited if call.request.id not in ids] + new
        self._calls += asked
        for record in records:
            if isinstance(use := record.part, Use):
                if call := _take(asked, use.request.id, use.request.name):
                    call.span = record
                else:
                    self._calls.append(_Call(use.request, span=record))
        if asked and any(isinstance(record.part, Run) and record.part.met_unknown_tool for record in records):
            asked[-1].unknown_tool = True

    def close(self) -> list[Record]:
        """Describes the calls that have spans, and returns new records for those that have none."""
        added = []
        for call in self._calls:
            if (span := call.span) and isinstance(use := span.part, Use):
                request = use.request if use.request.call_hash else call.request
                result = use.result if use.result and use.result.whole else call.result or use.result
                span.work = described(request, result, replace(use.stated, subagent=span.subagent))
            elif self._from_histories and (step := call.asked_in) and (work := _without_span(call, step)):
                added.append(replace(step, work=work, start=work.start, part=None))
        return added


def _take(calls: list[_Call], call_id: str | None, name: str | None) -> _Call | None:
    for call in calls:
        own = call.request
        if own.id == call_id if own.id and call_id else name in (None, own.name):
            calls.remove(call)
            return call
    return None


def _without_span(call: _Call, step: Record) -> ToolCall | None:
    stated = ToolCall(call.request.name, step.end, subagent=step.subagent, trace_id=step.trace_id)
    work = described(call.request, call.result, stated)
    if call.unknown_tool:
        return as_unknown_tool(work)
    if call.result:
        # With no span to say that a tool raised, only its result can. A command may print anything.
        if not work.shell and work.status == "ok" and _ERROR.match(call.result.ending.output):
            return described(call.request, replace(call.result, failed=True), stated)
        return work
    if call.withheld and not step.run:
        # Only a command can be kept without passing for a success.
        return work if work.shell else None
    # A framework's structured answers and hand-offs look like calls, and never get a result.
    return None if step.run else replace(work, status="cancelled", fault="cancelled", ending_known=True)
