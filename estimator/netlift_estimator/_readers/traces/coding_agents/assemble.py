"""Turns and tool calls from a session's reports."""

from hashlib import sha256

from netlift import attributes
from netlift._shared.privacy import call_hash
from netlift._shared.shell.describe import tool_attributes
from netlift._shared.shell.results import Ending
from netlift._shared.signals.cues import Thread
from netlift_estimator._model.event import Author, Unlabelled
from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._readers.authors import QUESTION_TOOLS, author_of
from netlift_estimator._readers.traces import native
from netlift_estimator._readers.traces.coding_agents.merging import merge
from netlift_estimator._readers.traces.coding_agents.reports import Call, Prompt, Reply
from netlift_estimator._readers.traces.records import Record


def settle(records: list[Record]) -> None:
    """`records` are one session's, in time order."""
    merge(records)
    exchanges: list[list[Record]] = []
    for record in records:
        if isinstance(record.work, Prompt):
            exchanges.append([])
        elif isinstance(record.work, Call):
            record.work = _tool_call(record, record.work)
        if exchanges and record.work is not None:
            exchanges[-1].append(record)
    previous, thread = None, Thread()
    for turn in _turns(exchanges):
        previous = _settle_turn(turn, previous, thread)


def _turns(exchanges: list[list[Record]]) -> list[list[Record]]:
    """An exchange is a prompt and what follows it. One that a machine prompted joins the turn before it."""
    turns: list[list[Record]] = []
    for exchange in exchanges:
        prompt, work = _prompt(exchange), _main_work(exchange)
        if prompt.command and not work:
            exchange[0].work = None
        elif author_of(prompt.text or "") is not Author.MACHINE:
            turns.append(exchange)
        elif turns:
            turns[-1] += exchange
        elif any(isinstance(one, ToolCall) for one in work):
            turns.append(exchange)
        else:
            exchange[0].work = None
    # A machine's work is a turn only if a person comes to judge it.
    if len(turns) == 1 and author_of(_prompt(turns[0]).text or "") is Author.MACHINE:
        for record in turns.pop():
            if isinstance(record.work, Prompt):
                record.work = None
    return turns


def _prompt(records: list[Record]) -> Prompt:
    assert isinstance(records[0].work, Prompt)
    return records[0].work


def _main_work(records: list[Record]) -> list[Reply | ToolCall]:
    return [r.work for r in records if isinstance(r.work, Reply | ToolCall) and not r.work.subagent]


def _settle_turn(records: list[Record], previous: str | None, thread: Thread) -> str | None:
    """Returns the agent's last words, against which the next message is read."""
    prompt, work = _prompt(records), _main_work(records)
    first = records[0]
    if prompt.text is not None:
        first.message = Unlabelled(prompt.text, previous, author_of(prompt.text) is Author.PERSON)
    end = max(record.end for record in records)
    turn = first.work = Turn(first.span_id, first.start, end, None, prompt.text, model=prompt.model)
    replied = settled = failed = False
    spoken: list[str] = []
    for record in records[1:]:
        if isinstance(record.work, Prompt):
            # What befalls the work that a machine prompts cannot undo an answer.
            settled |= replied
            record.work = None
        elif isinstance(record.work, Reply | ToolCall) and not record.work.subagent:
            failed = isinstance(record.work, Reply) and record.work.failed
            replied = isinstance(record.work, Reply) and not failed
            if isinstance(record.work, Reply) and record.work.words and not settled:
                spoken.append(record.work.words)
            if isinstance(record.work, ToolCall) and record.work.name in QUESTION_TOOLS:
                replied = record.work.status == "cancelled"
    turn.answered = replied or settled
    turn.cues, turn.continuity = thread.follow(prompt.text, spoken)
    if failed and not settled:
        turn.status = "error"
    return next((one.words for one in reversed(work) if isinstance(one, Reply) and one.words), None)


def _tool_call(record: Record, call: Call) -> ToolCall:
    ending = call.ending or Ending(None)
    if not call.shell:
        ending = Ending(None, ending.output)
    elif call.succeeded and call.success_is_zero and ending.exit_code is None:
        ending = Ending(0)
    # A call without a result counts as neither a success nor a failure.
    unfinished = ending.exit_code is None and (call.succeeded is None or call.process is not None)
    found: Attributes = tool_attributes(
        command=call.command,
        exit_code=None if call.refused else ending.exit_code,
        output=ending.output,
        failed=call.succeeded is False,
        shell=call.shell,
        cancelled=call.refused or unfinished,
        timed_out=ending.timed_out,
    )
    found |= {attributes.TOOL_NAME: call.name, attributes.SUBAGENT: call.subagent}
    if not (call.command or ending.output or ending.exit_code):
        # With the details withheld, nothing shows whose fault a failure was.
        found.pop(attributes.FAULT, None)
    if call.refused and not call.by_rule and call.name not in QUESTION_TOOLS:
        found[attributes.FAILURE_KIND] = "rejected"
    if arguments := call.command or call.arguments:
        secret = sha256(f"calls {record.session_id}".encode()).digest()
        found[attributes.CALL_HASH] = call_hash(secret, call.name, arguments)
    settled = native.tool_call(_span(record, found))
    settled.ending_known = not call.shell or settled.status != "ok" or settled.exit_code is not None
    return settled


def _span(record: Record, found: Attributes) -> Span:
    """The span that the decorators would have written."""
    return Span(record.agent, record.trace_id, record.span_id, "", "", record.start, record.end, found)
