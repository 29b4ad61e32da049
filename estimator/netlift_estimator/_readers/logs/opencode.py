"""What `opencode export` writes: one object with a session's messages and their parts."""

import re

from netlift_estimator._model.event import (
    REJECTED,
    UNKNOWN_TOOL,
    Author,
    Call,
    CallOutcome,
    Message,
    ModelUse,
    Reply,
    Result,
    Rewind,
    Stop,
)
from netlift_estimator._model.span import as_number
from netlift_estimator._model.usage import Usage
from netlift_estimator._readers.authors import author_of
from netlift_estimator._readers.lines import Record
from netlift_estimator._readers.logs.fields import command_in, from_milliseconds, optional_text, required_text
from netlift_estimator._readers.logs.opencode_database import exports_in, is_database
from netlift_estimator._readers.logs.threads import Line, Log, Threads

AGENT = "opencode"

# `opencode run` puts its argument in quotes, in which nothing would count as the user's own words.
_QUOTED = re.compile(r'"((?>\\"|[^"])*+)"')
_REJECTION = "The user rejected permission"
_CANCELLATIONS = ("Tool execution aborted", "The user has specified a rule", "The user dismissed")


def _begins(record: Record) -> bool:
    match record:
        case {"info": {"id": str(session)}, "messages": list()}:
            return session.startswith("ses_")
    return False


def _fill(log: Log, lines: list[Line]) -> None:
    for line, record in lines:
        with log.reading(line):
            info, messages = record["info"], record["messages"]
            log.id, log.folder = info["id"], optional_text(info, "directory")
            log.parent = optional_text(info, "parentID") or None
            for place, message in enumerate(messages):
                with log.reading(line):
                    _message(log, message["info"], message["parts"], place)
            if reverted := (info.get("revert") or {}).get("messageID"):
                log.events.append(Rewind(log.key(reverted)))


def _message(log: Log, info: Record, parts: list[Record], place: int) -> None:
    key, times = log.key(info.get("id", place)), info.get("time") or {}
    time = log.clock.at(from_milliseconds(times.get("created")))
    if info["role"] == "user":
        # OpenCode adds the content of files that are named, and asks for summaries, in parts of its own.
        typed = [part for part in parts if not (part.get("synthetic") or part.get("ignored"))]
        text = "\n".join(part["text"] for part in typed if part["type"] == "text")
        if quoted := _QUOTED.fullmatch(text.strip()):
            text = quoted[1].replace('\\"', '"')
        by_person = any(part["type"] in ("text", "file", "subtask") for part in typed)
        log.events.append(Message(key, time, text, author_of(text) if by_person else Author.MACHINE))
        return
    if info["role"] != "assistant":
        raise ValueError("an unknown role")
    model, end = optional_text(info, "modelID") or None, from_milliseconds(times.get("completed")) or time
    is_summary = info.get("summary") is True
    for number, part in enumerate(() if is_summary else parts):
        if part["type"] == "text":
            log.events.append(Reply(f"{key} {number}", end, optional_text(part, "text"), model))
        elif part["type"] == "tool":
            _call(log, part, f"{key} {number}", time, model)
    usage, error = _usage(info.get("tokens")), info.get("error")
    if usage or not error:
        log.events.append(ModelUse(key, end, model, usage, "summary" if is_summary else None))
    if error:
        log.events.append(Stop(end, "cancelled" if error["name"] == "MessageAbortedError" else "error"))


def _usage(tokens: Record | None) -> Usage | None:
    if not tokens:
        return None
    read, written = (int((tokens.get("cache") or {}).get(name) or 0) for name in ("read", "write"))
    given, made = int(tokens["input"]) + read + written, int(tokens["output"])
    reasoning = int(tokens.get("reasoning") or 0)
    # Some releases count reasoning within the output and some beside it, which the total shows.
    made = max(made, int(tokens.get("total") or 0) - given, made + reasoning if reasoning > made else 0)
    return Usage.of(given, made, cache_read=read, cache_write=written, reasoning=reasoning)


def _call(log: Log, part: Record, key: str, time: int, model: str | None) -> None:
    name, state = required_text(part, "tool"), part["state"]
    arguments, times = state.get("input") or {}, state.get("time") or {}
    start = from_milliseconds(times.get("start")) or time
    command = command_in(arguments, shell=name == "bash")
    log.events.append(Call(key, start, name, arguments, command, model))
    if state["status"] in ("completed", "error"):
        log.events.append(Result(key, from_milliseconds(times.get("end")) or start, _outcome(name, state)))


def _outcome(name: str, state: Record) -> CallOutcome:
    if state["status"] == "error":
        error = optional_text(state, "error").removeprefix("Error: ")
        if error.startswith((_REJECTION, *_CANCELLATIONS)):
            return CallOutcome(error, cancelled=True, kind=REJECTED if error.startswith(_REJECTION) else None)
        return CallOutcome(error, failed=True)
    output = optional_text(state, "output")
    if name == "invalid":
        # OpenCode puts this tool in the place of a call that it cannot make.
        return CallOutcome(output, failed=True, kind=UNKNOWN_TOOL if "unavailable tool" in output else None)
    if name != "bash":
        return CallOutcome(output)
    if (code := as_number((state.get("metadata") or {}).get("exit"))) is not None:
        return CallOutcome(output, int(code), failed=code != 0)
    timed_out = "after exceeding timeout" in output[-500:]
    return CallOutcome(
        output, failed=timed_out, timed_out=timed_out, cancelled="User aborted" in output[-500:]
    )


FORMAT = Threads(AGENT, _begins, _fill).format("OpenCode exports")
DATABASE = Threads(AGENT, _begins, _fill, exports_in).other_format("OpenCode's database", is_database)
