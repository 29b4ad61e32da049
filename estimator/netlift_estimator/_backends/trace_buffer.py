"""Traces in any order to batches of whole sessions. They wait on disk until the last one is known."""

import io
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import pandas as pd

from netlift_estimator._backends.clickhouse import batching, roles
from netlift_estimator._backends.selection import without_sessions
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._sessions.reading import Reading


class Trace(NamedTuple):
    """All of one trace's spans, or those that came together."""

    spans: list[Span]
    whole: bool = True


class _IndexRow(NamedTuple):
    """As `batching` wants it. A trace goes by the place of its first spans in the file."""

    trace: int
    session: int
    service: int
    spans: int
    first: int
    last: int
    roles: int
    changed: bool = True


class Spool:
    """Traces in a file, which may come in parts. Only their index is in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._index: list[_IndexRow] = []
        self._firsts: dict[str, int] = {}
        self._further: dict[int, list[int]] = defaultdict(list)

    def add(self, spans: list[Span]) -> None:
        """They are of one trace."""
        offset = self._file.seek(0, io.SEEK_END)
        if (first := self._firsts.setdefault(spans[0].trace_id, offset)) != offset:
            self._further[first].append(offset)
        self._index += _indexed(spans, first)
        pickle.dump(spans, self._file)

    def batches(self, since: int = 0, traces: Iterable[str] | None = None) -> Iterator[list[Span]]:
        """Of whole sessions: all, or those that have one of `traces`."""
        index = pd.DataFrame(self._index, columns=_IndexRow._fields)
        if traces is not None:
            index["changed"] = index["trace"].isin([self._firsts.get(trace, -1) for trace in traces])
        for chosen in batching.batches(index, since):
            batch: list[Span] = []
            for first in chosen.index:
                for offset in (first, *self._further.get(first, ())):
                    self._file.seek(offset)
                    batch += pickle.load(self._file)
            yield batch


def whole_sessions(traces: Iterable[Trace], since: int, notes: Notes) -> Iterator[list[Span]]:
    partial: set[str] = set()

    def is_partial(reading: Reading) -> bool:
        return any(record.trace_id in partial for record in reading.records)

    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        for spans, whole in traces:
            spool.add(spans)
            if not whole:
                partial.add(spans[0].trace_id)
                notes.add(
                    "{n} trace(s) came only in part, so their sessions were left out. Raise the backend's "
                    "limit on a trace's size (in Tempo, max_bytes_per_trace)",
                    f"trace {spans[0].trace_id}",
                    trace=spans[0].trace_id,
                )
        for batch in spool.batches(since):
            affected = any(span.trace_id in partial for span in batch)
            yield without_sessions(batch, is_partial) if affected else batch


def _indexed(spans: list[Span], offset: int) -> Iterator[_IndexRow]:
    starts = defaultdict(list)
    for span in spans:
        session, role = roles.session_id_and_role(span)
        starts[hash(session) if session else 0, hash(span.service), role].append(span.start)
    for (session_hash, service, role), times in starts.items():
        yield _IndexRow(offset, session_hash, service, len(times), min(times), max(times), role)
