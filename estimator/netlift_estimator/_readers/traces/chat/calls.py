"""Counts a tool call once, though the model's request, the tool's span and later histories all show it."""

import re
from dataclasses import dataclass, replace

from netlift_estimator._model.session import ToolCall
from netlift_estimator._readers.awaited import Awaited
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
        self._awaited: Awaited[_Call] = Awaited()
        self._fresh: set[_Call] = set()
        """The awaited calls that are not yet `withheld`."""

    def read(self, records: list[Record]) -> None:
        """One turn's records, in time order."""
        asked: Awaited[_Call] = Awaited()
        for record in records:
            if isinstance(record.part, Step):
                for new in self._step(record, record.part):
                    asked.add(new, new.request.id, new.request.name)
                    self._calls.append(new)
        for record in records:
            if isinstance(use := record.part, Use):
                if call := asked.take(use.request.id, use.request.name):
                    call.span = record
                else:
                    self._calls.append(_Call(use.request, span=record))
        runs = (record.part for record in records if isinstance(record.part, Run))
        if any(run.met_unknown_tool for run in runs) and (last := asked.last()):
            last.unknown_tool = True

    def _step(self, record: Record, step: Step) -> list[_Call]:
        """Takes the results that the model was given, and returns the calls that it asked for."""
        while step.history is None and self._fresh:
            self._fresh.pop().withheld = True
        for result in step.history.results if step.history else ():
            if call := self._awaited.take(result.id, result.name):
                call.result = result
                self._fresh.discard(call)
        new = [_Call(request, record) for request in (step.reply.requests if step.reply else ())]
        # Some models number their calls afresh in each reply.
        for call in new:
            self._fresh.difference_update(self._awaited.drop(call.request.id))
        for call in new:
            self._awaited.add(call, call.request.id, call.request.name)
        self._fresh.update(new)
        return new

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
