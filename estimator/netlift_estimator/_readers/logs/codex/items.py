"""The items of one rollout, each said once and with a key that is the same in every copy or fork."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.lines import Record, read_records
from netlift_estimator._readers.logs.digests import digest_of
from netlift_estimator._readers.logs.fields import (
    UNKNOWN_SHAPE,
    Clock,
    as_json,
    iso_time,
    optional_text,
    required_text,
    texts_of,
)

UNKNOWN_RECORD = "Skipped {n} Codex record(s) of an unknown shape"

_KINDS = {
    "user_message": "typed",
    "agent_message": "reply",
    "function_call": "call",
    "custom_tool_call": "call",
    "local_shell_call": "call",
    "function_call_output": "result",
    "custom_tool_call_output": "result",
    "exec_command_end": "exit",
    "web_search_call": "search",
    "token_count": "tokens",
    "turn_aborted": "abort",
    "thread_rolled_back": "rewind",
    "error": "error",
    "stream_error": "retry",
}
# These give no span its id and hold no long text, so their keys need no hashing.
_BRIEF = frozenset(("result", "exit", "tokens"))
# A command that the user typed after "!", and input to a running one.
_NOT_A_CALL = ("user_shell", "unified_exec_interaction")
_INJECTED = re.compile(r"# AGENTS\.md|Warning: apply_patch was requested|<([a-z_]+)[ >].*</\1>$", re.DOTALL)
_IMAGE_TAG = re.compile(r"</?image\b[^>]*>$")
_IDE_REQUEST = "## My request for Codex:"


@dataclass(slots=True)
class Item:
    """A record that bears on the conversation."""

    kind: str
    key: str
    time: int
    text: str
    payload: Record
    turn: str
    model: str | None
    line: int


def read_items(path: Path, origin: str, notes: Notes) -> Iterator[Item]:
    """`origin` is the thread in which the log's history began.

    The user's role also carries injected text, so such a message counts only in a turn that
    logs no `user_message`.
    """
    rollout = _Rollout(origin)
    held: Item | None = None
    announced: str | None = None
    first: Record | None = None
    previous: Record | None = None
    for number, record in read_records(path, notes):
        try:
            # A record that repeats even its time is a copy: a doubled line, or the start of a joined copy.
            if "timestamp" in record:
                if record == previous:
                    continue
                if record == first:
                    rollout, announced = _Rollout(origin), None
            first, previous = first or record, record
            item = rollout.item(record, number)
        except UNKNOWN_SHAPE:
            notes.add(UNKNOWN_RECORD, f"{path}:{number}")
            continue
        if item is None:
            continue
        if item.kind == "typed":
            held, announced = None, item.turn
        if held and item.kind != "tokens":
            yield held
            held = None
        if item.kind != "user":
            yield item
        elif announced != item.turn:
            item.kind, held = "typed", item
    if held:
        yield held


class _Rollout:
    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._turn = ""
        self._model: str | None = None
        self._clock = Clock()
        self._repeats: dict[tuple[str, str], int] = {}

    def item(self, record: Record, line: int) -> Item | None:
        # The first releases wrote items without an envelope, and a time on the first line only.
        payload = record.get("payload", record)
        time = self._clock.at(iso_time(record["timestamp"]) if "timestamp" in record else None)
        type_name = payload.get("type", "")
        if record.get("type") == "turn_context" or type_name == "task_started":
            self._turn = str(payload.get("turn_id") or self._turn)
            self._model = required_text(payload, "model") if payload.get("model") else self._model
            return None
        kind, text = _kind_and_text(type_name, payload)
        if kind is None:
            return None
        # Line numbers and times differ in a fork, and some providers reuse call ids.
        said = f"{self._turn or self._origin} {payload.get('call_id')} {text}"
        digest = said if kind in _BRIEF else digest_of(said, 12)
        identity = kind, digest
        repeat = self._repeats[identity] = self._repeats.get(identity, 0) + 1
        return Item(kind, f"{digest} {repeat}", time, text, payload, self._turn, self._model, line)


def _kind_and_text(type_name: str, payload: Record) -> tuple[str | None, str]:
    kind = _KINDS.get(type_name)
    if kind is None:
        return _unlisted(type_name, payload)
    if kind == "tokens":
        # The running total tells a repeated count from a new one.
        total = (payload.get("info") or {}).get("total_token_usage")
        return (kind, as_json(total)) if total else (None, "")
    if kind == "typed":
        return kind, _request(payload["message"])
    return kind, optional_text(payload, "message") if kind == "reply" else ""


def _unlisted(type_name: str, payload: Record) -> tuple[str | None, str]:
    """The types whose kind depends on what they hold."""
    if type_name == "message":
        texts = texts_of(payload["content"])
        if payload["role"] != "user":
            return "reply" if payload["role"] == "assistant" else None, "\n".join(texts)
        if any(text.startswith("<turn_aborted>") for text in texts):
            return "abort", ""
        typed = [text for text in texts if not _looks_injected(text)]
        return "user" if typed else None, _request("\n".join(typed))
    if type_name == "item_completed" and payload["item"].get("type") == "UserMessage":
        # This repeats the message above, and alone shows that a message inside tags was the user's input.
        texts = texts_of(payload["item"]["content"])
        return "user" if texts and all(map(_looks_injected, texts)) else None, _request("\n".join(texts))
    if type_name == "item_completed" and payload["item"].get("type") == "CommandExecution":
        by_agent = payload["item"].get("source") not in _NOT_A_CALL
        return "command" if by_agent else None, required_text(payload["item"], "id")
    if type_name in ("task_complete", "turn_complete"):
        return "error" if payload.get("error") else None, ""
    return None, ""


def _looks_injected(text: str) -> bool:
    return bool(_INJECTED.match(text.strip()) or _IMAGE_TAG.match(text))


def _request(text: str) -> str:
    """The editor extension puts open files and selections before what was typed."""
    return text.rpartition(_IDE_REQUEST)[2].strip()
