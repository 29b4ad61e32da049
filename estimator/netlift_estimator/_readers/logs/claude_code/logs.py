"""Reads a set of logs so that records which they share, being copies or resumptions, count once."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from netlift_estimator._model.event import (
    Conversation,
    Entry,
)
from netlift_estimator._model.notes import Notes
from netlift_estimator._readers.lines import Record, read_records
from netlift_estimator._readers.logs.claude_code.transcript import AGENT, Transcript
from netlift_estimator._readers.logs.fields import UNKNOWN_SHAPE, required_text
from netlift_estimator._readers.logs.format import LogFormat

_EVENTS = ("user", "assistant", "attachment", "progress")
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "messageId", "queue-operation": "sessionId"}


class _Opening(NamedTuple):
    """A log's first message. Parents sort before sub-agents, and logs that share a start sort together."""

    subagent: bool
    timestamp: str
    uuid: str


class _Reader:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._entries: list[Entry] = []
        self._session_of_record: dict[str, str] = {}
        self._resumes: dict[str, str] = {}
        self._latest: str | None = None
        """The session of the last record in the log at hand."""
        self._calls_seen: set[str] = set()
        self._notices_seen: set[str] = set()

    def read(self, paths: Sequence[Path]) -> Iterator[Entry]:
        """Reads logs with a common start as one, so that a turn cut short in one is finished by another."""
        transcripts: dict[str, Transcript] = {}
        for path in paths:
            self._latest = None
            for number, record in read_records(path, self._notes):
                try:
                    self._take(record, path, transcripts)
                except UNKNOWN_SHAPE:
                    self._notes.add(
                        "Skipped {n} Claude Code record(s) of an unknown shape", f"{path}:{number}"
                    )
                if self._entries:
                    yield from self._entries
                    self._entries.clear()
        for transcript in transcripts.values():
            transcript.end()
        yield from self._entries
        self._entries.clear()

    def _take(self, record: Record, path: Path, transcripts: dict[str, Transcript]) -> None:
        if record["type"] == "system":
            self._take_notice(record, transcripts)
            return
        if record["type"] not in _EVENTS:
            # New kinds of bookkeeping come with most releases. Only one that holds a message is a loss.
            if isinstance(record.get("message"), dict):
                raise ValueError("a message of an unknown type")
            return
        uuid, session = required_text(record, "uuid"), required_text(record, "sessionId")
        earlier = self._session_of_record.get(uuid)
        if earlier is not None:
            if earlier != session:
                self._resumes.setdefault(session, earlier)
            self._notes.copies.add(path)
            return
        if session not in transcripts and self._latest and self._goes_on(record):
            self._resumes.setdefault(session, self._latest)
        session = self._resumes.get(session, session)
        if (transcript := transcripts.get(session)) is None:
            conversation = Conversation(AGENT, session, path, secret=uuid)
            transcript = transcripts[session] = Transcript(conversation, self._entries, self._calls_seen)
        if session != self._latest:
            transcript.conversation.also_in.add(path)
        transcript.take(record)
        self._session_of_record[uuid] = self._latest = session

    def _goes_on(self, record: Record) -> bool:
        """Some releases give a resumed session a new id within the same log."""
        return (
            record.get("parentUuid") in self._session_of_record
            or record.get("parentUuid") in self._notices_seen
        )

    def _take_notice(self, record: Record, transcripts: dict[str, Transcript]) -> None:
        """A notice only qualifies the messages around it, so it neither starts nor links sessions."""
        uuid, session = str(record.get("uuid")), str(record.get("sessionId"))
        transcript = transcripts.get(self._resumes.get(session, session))
        if transcript and uuid not in self._notices_seen and not record.get("isSidechain"):
            self._notices_seen.add(uuid)
            transcript.take_notice(record)


def _recognises(record: Record) -> bool:
    kind = str(record.get("type"))
    return _BOOKKEEPING.get(kind) in record or ("sessionId" in record and "parentUuid" in record)


def _read(paths: Sequence[Path], notes: Notes) -> Iterator[Entry]:
    reader = _Reader(notes)
    # Logs only grow, so the smallest is the original, whose id the session keeps.
    logs = sorted((_opening(path), path.stat().st_size, path) for path in paths)
    for _, related in groupby(logs, key=lambda log: log[0]):
        yield from reader.read([path for _, _, path in related])


def _opening(path: Path) -> _Opening:
    for _, record in read_records(path, Notes()):
        if record.get("type") in ("user", "assistant"):
            return _Opening(
                bool(record.get("isSidechain")), str(record.get("timestamp")), str(record.get("uuid"))
            )
    return _Opening(False, "", "")


FORMAT = LogFormat(
    "Claude Code logs", _recognises, _read, links=lambda record: map(record.get, ("uuid", "sessionId"))
)
