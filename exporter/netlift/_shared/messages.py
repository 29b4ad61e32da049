"""Finding what the user said, and the answer before it, among a turn's arguments."""

import json
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from netlift._shared.privacy import CUT, fit

# The names in one group are equally likely to hold the message; an earlier group wins.
_USUAL_NAMES = (
    ("message", "user_message", "user_input", "user_prompt", "user_query", "user_text", "msg"),
    ("prompt", "query", "question", "text", "input", "messages"),
    ("history", "chat_history", "conversation"),
)
_HISTORY_NAMES = ("history", "chat_history", "messages", "message_history", "conversation")
_PREVIOUS_NAMES = ("previous", "previous_answer", "last_answer")
_NEVER_THE_MESSAGE = (
    "model",
    "system",
    "instructions",
    "session",
    "user",
    "id",
    "key",
    "token",
    "name",
    "url",
)
_USER_ROLES = ("user", "human")
_AGENT_ROLES = ("assistant", "ai", "model")
_MESSAGES_SEARCHED = 200
_PARTS_SEARCHED = 20
_END_TYPES = ("done", "end", "final", "finish", "result", "message_stop", "response.completed")
_GOES_ON = ("tool_calls", "function_call")
_END_EVENT = re.compile(
    rf'\[DONE\]|"done": ?true|(?:^event: ?|"type": ?")(?:{"|".join(_END_TYPES)})\b'
    rf'|"finish_reason": ?"(?!{"|".join(_GOES_ON)})\w'
)
_END_SEARCHED = 500
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class Said(NamedTuple):
    message: str | None
    previous: str | None = None


def find_message(arguments: dict[str, Any]) -> Said:
    """No message where there is none, or more than one candidate."""
    candidates = _by_usual_name(arguments)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        candidates = [said for value in arguments.values() for said in _by_usual_name(_fields(value))]
    if not candidates:
        candidates = [
            Said(value)
            for name, value in arguments.items()
            if isinstance(value, str) and not set(name.lower().split("_")).intersection(_NEVER_THE_MESSAGE)
        ]
    if len({said.message for said in candidates}) != 1:
        return Said(None)
    return Said(candidates[0].message, candidates[0].previous or find_previous(arguments))


def find_previous(arguments: Mapping[str, Any]) -> str | None:
    for name in (*_PREVIOUS_NAMES, *_HISTORY_NAMES):
        if name in arguments and (answer := answer_in(arguments[name])):
            return answer
    return None


def _by_usual_name(arguments: Mapping[str, Any]) -> list[Said]:
    for names in _USUAL_NAMES:
        readable = []
        for name in names:
            if name in arguments and (said := said_in(arguments[name])).message is not None:
                previous = said.previous or find_previous(arguments)
                readable.append(said if previous is said.previous else Said(said.message, previous))
        if readable:
            return readable
    return []


def said_in(value: object) -> Said:
    """From a text, one message, or a history: its last user message and the answer before that."""
    if isinstance(value, str):
        return Said(value)
    history = value if isinstance(value, list | tuple) else [value]
    message = None
    for role, text in map(_role_and_text, islice(reversed(history), _MESSAGES_SEARCHED)):
        if message is None and role in _USER_ROLES:
            message = text
        elif message is not None and role in _AGENT_ROLES and text:
            return Said(message, text)
    return Said(message if message is not None else _text_of(value))


def answer_in(value: object) -> str | None:
    """From a text, one message, a history, or a result object that holds one of these."""
    if value is None or isinstance(value, str):
        return value
    history = value if isinstance(value, list | tuple) else [value]
    for role, text in map(_role_and_text, islice(reversed(history), _MESSAGES_SEARCHED)):
        if role in _AGENT_ROLES and text:
            return text
    fields = _fields(value)
    for name in ("output", "final_output", "answer", "reply", "content", "text", "messages"):
        inner = fields.get(name)
        if isinstance(inner, str) or (name == "messages" and isinstance(inner, list)):
            return answer_in(inner)
    return None


def ends_stream(item: object) -> bool:
    """Whether this is the last piece of a streamed answer, after which readers often stop reading."""
    if isinstance(item, bytes):
        item = (item[:_END_SEARCHED] + item[-_END_SEARCHED:]).decode(errors="replace")
    if isinstance(item, str):
        return _END_EVENT.search(item[:_END_SEARCHED] + item[-_END_SEARCHED:]) is not None
    fields = _fields(item)
    choices = fields.get("choices")
    reason = (_fields(choices[0]) if isinstance(choices, list) and choices else fields).get("finish_reason")
    kind = fields.get("type") or fields.get("event")
    finished = bool(reason) and reason not in _GOES_ON
    return finished or fields.get("done") is True or (isinstance(kind, str) and kind in _END_TYPES)


def _role_and_text(message: object) -> tuple[object, str | None]:
    if isinstance(message, tuple) and len(message) == 2:
        return message[0], _text_of(message[1])
    fields = _fields(message)
    return fields.get("role") or fields.get("type"), _text_of(fields.get("content") or fields.get("parts"))


def _text_of(content: object) -> str | None:
    """Only text parts: tool results also travel in the user's role."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return None
    texts = []
    for part in content[:_PARTS_SEARCHED]:
        fields = _fields(part)
        if "role" not in fields and fields.get("type") in (None, "text", "input_text", "output_text"):
            texts.append(fields.get("text") or fields.get("content"))
    return "\n".join(text for text in texts if isinstance(text, str)) or None


def _fields(value: object) -> Mapping[str, Any]:
    # Stored fields only: a property may do anything.
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    return fields if isinstance(fields, dict) else {}


def as_messages(role: str, text: str, limit: int) -> str:
    """One message in OpenTelemetry's GenAI form. The text is cut inside its JSON, which so stays valid."""
    while True:
        content = f'[{{"role":{_as_json(role)},"parts":[{{"type":"text","content":{_as_json(text)}}}]}}]'
        if (size := len(content.encode())) <= limit:
            return content
        text = fit(text, max(len(CUT), len(text.encode()) * (limit - 80) // size))
