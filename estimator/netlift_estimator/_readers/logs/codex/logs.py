"""Reads a set of rollouts so that sub-agents join their parent, and copies and forks count once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from netlift_estimator._model.event import (
    Conversation,
    End,
    Entry,
)
from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.lines import Record, read_records
from netlift_estimator._readers.logs.codex.items import UNKNOWN_RECORD, Item, read_items
from netlift_estimator._readers.logs.codex.thread import Thread
from netlift_estimator._readers.logs.fields import UNKNOWN_SHAPE
from netlift_estimator._readers.logs.format import LogFormat
from netlift_estimator._readers.logs.workplace import project_in, user_in

AGENT = "codex"

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context")
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_NO_EXIT_CODES = (
    "{n} command(s) inside Codex's `exec` scripts have no exit code in the log: "
    "they count as failed only where the script failed"
)


class _Log(NamedTuple):
    """Sorts originals before their forks, and sub-agents last."""

    subagent: bool
    forked: bool
    started: str
    thread: str
    path: Path
    parent: str
    project: str
    user: str


def _recognises(record: Record) -> bool:
    enveloped = record.get("type") in _ENVELOPES and isinstance(record.get("payload"), dict)
    return enveloped or _is_bare_header(record)


def _is_bare_header(record: Record) -> bool:
    return record.keys() - {"git"} == {"id", "timestamp", "instructions"}


def _read(paths: Sequence[Path], notes: Notes) -> Iterator[Entry]:
    logs = sorted(map(_log, paths))
    parents = {log.thread: log.parent for log in logs if log.parent}
    sessions = defaultdict(list)
    for log in logs:
        sessions[_root(log.thread, parents)].append(log)
    for session, related in sessions.items():
        yield from _read_session(session, related, notes)


def _read_session(session: str, logs: list[_Log], notes: Notes) -> Iterator[Entry]:
    threads: dict[str | None, Thread] = {}
    seen: set[tuple[str, str]] = set()
    for log in logs:
        subagent = log.thread if log.subagent else None
        thread = None
        for item in read_items(log.path, session, notes):
            identity = item.kind, item.key
            if identity in seen or (subagent and _inherited(item, log)):
                notes.copies.add(log.path)
                continue
            if thread is None:
                if subagent not in threads:
                    secret = f"{item.turn} {item.key}"
                    conversation = Conversation(
                        AGENT, session, log.path, secret, log.user, log.project or None
                    )
                    threads[subagent] = Thread(conversation, subagent)
                thread = threads[subagent]
                thread.conversation.also_in.add(log.path)
            seen.add(identity)
            try:
                thread.take(item)
            except UNKNOWN_SHAPE:
                notes.add(UNKNOWN_RECORD, f"{log.path}:{item.line}")
            for event in thread.events:
                yield thread.conversation, event
            thread.events.clear()
    for thread in threads.values():
        if thread.scripts.unknown_endings:
            notes.add(_NO_EXIT_CODES, f"session {session}", thread.scripts.unknown_endings)
        yield thread.conversation, End()


def _inherited(item: Item, log: _Log) -> bool:
    """A fork starts with its parent's history under new times. The ids still sort by when they were made."""
    ordered = log.forked and _UUID7.fullmatch(item.turn) and _UUID7.fullmatch(log.thread)
    return bool(ordered) and item.turn < log.thread


def _root(thread: str, parents: dict[str, str]) -> str:
    visited = set()
    while thread in parents and thread not in visited:
        visited.add(thread)
        thread = parents[thread]
    return thread


def _log(path: Path) -> _Log:
    header: Record = {}
    for _, record in read_records(path, Notes(), lines=200):
        if _recognises(record):
            header = record.get("payload", record)
            if record.get("type", "session_meta") != "session_meta":
                # The first line is lost, but Codex also names the file after its thread.
                named = _UUID7.search(path.name)
                header = {"id": named[0] if named else None, "timestamp": record.get("timestamp")}
            break
    source, remote = header.get("source"), _nested(header, "git", "repository_url")
    header = {key: value for key, value in header.items() if not isinstance(value, list | dict)}
    started, folder = str(header.get("timestamp")), str(header.get("cwd") or "")
    spawn = _nested(source, "subagent", "thread_spawn", "parent_thread_id")
    return _Log(
        subagent=isinstance(source, dict) or bool(header.get("parent_thread_id")),
        forked=bool(header.get("forked_from_id")),
        started=started,
        thread=str(header.get("id") or started),
        path=path,
        parent=(spawn if isinstance(spawn, str) else "")
        or str(header.get("parent_thread_id") or header.get("forked_from_id") or ""),
        project=project_in(folder, remote if isinstance(remote, str) else "") or "",
        # The account id beside it is a workspace's, which a team shares.
        user=str(header.get("creator_user_id") or user_in(folder) or ""),
    )


def _links(record: Record) -> list[object]:
    header = record.get("payload", record) if record.get("type", "session_meta") == "session_meta" else {}
    spawn = _nested(header, "source", "subagent", "thread_spawn", "parent_thread_id")
    return [spawn, *(_nested(header, key) for key in ("id", "parent_thread_id", "forked_from_id"))]


def _nested(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


FORMAT = LogFormat("Codex logs", _recognises, _read, links=_links)
