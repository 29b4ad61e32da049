"""Jaeger, through its query API v3."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from netlift_estimator._backends.search import SearchedBackend, rfc3339
from netlift_estimator._backends.selection import by_trace
from netlift_estimator._backends.trace_buffer import Trace
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._otlp import MalformedRequest
from netlift_estimator._otlp.json import parse_json, spans_from_json
from netlift_estimator._readers.documents import BrokenDocument, split_document

# Jaeger traces its own queries, so each read would add to the next.
_ITS_OWN = frozenset({"jaeger", "jaeger-all-in-one", "jaeger-query"})


class Jaeger(SearchedBackend):
    TENANT_HEADER = "x-tenant"
    LIMIT = 500
    # The depth is not exact in every store.
    FULL_FROM = 0.5
    TICK = SECOND // 1000

    def _traces(self, start: int, end: int, notes: Notes) -> Iterator[Trace]:
        seen: set[str] = set()
        for service in self._api.services or self._services():
            for page in self._pages(partial(self._search, service), start, end):
                yield from (Trace(spans) for trace, spans in page.items() if trace not in seen)
                seen.update(page)

    def _services(self) -> list[str]:
        answer = parse_json(self._api.get("/api/v3/services", {}))
        if isinstance(answer, dict) and (not answer or "services" in answer):
            names = answer.get("services") or []
            if isinstance(names, list) and all(isinstance(name, str) for name in names):
                return sorted(set(names) - _ITS_OWN)
        raise MalformedRequest("it is not Jaeger's list of services")

    def _search(self, service: str, start: int, end: int, limit: int) -> dict[str, list[Span]]:
        # Stores differ on whether the bounds count, so neighbouring windows overlap.
        first, last = rfc3339(start), rfc3339(end + self.TICK)
        # Version 2.19 renamed the parameters, and every version ignores those that it does not know.
        spellings: dict[tuple[str, ...], str | int] = {
            ("service_name", "serviceName"): service,
            ("start_time_min", "startTimeMin"): first,
            ("start_time_max", "startTimeMax"): last,
            ("num_traces", "search_depth", "searchDepth"): limit,
            ("raw_traces", "rawTraces"): "true",
        }
        parameters = {f"query.{name}": value for names, value in spellings.items() for name in names}
        body = self._api.get("/api/v3/traces", parameters, empty=b"No traces found")
        spans = []
        for answer in _objects(body):
            if isinstance(answer, dict) and "error" in answer:
                raise self._api.error(f"a search broke off with {self._api.quoted(answer['error'])}.")
            if not isinstance(answer, dict) or "result" not in answer:
                raise MalformedRequest("it is not Jaeger's search result")
            spans += spans_from_json(answer["result"])
        return by_trace(spans)


def _objects(body: bytes) -> list[Any]:
    """The API allows several JSON objects in a row, although today's servers send one."""
    with suppress(MalformedRequest):
        return [parse_json(body)] if body else []
    try:
        texts = split_document(io.StringIO(body.decode()).read, len(body))
        return [parse_json(text.encode()) for _, text in texts]
    except BrokenDocument:
        raise MalformedRequest("it is not JSON, or it is cut off") from None
