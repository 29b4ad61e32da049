"""Which backend a URL stands for."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta

from netlift_estimator._backends.backend import Backend
from netlift_estimator._backends.jaeger import Jaeger
from netlift_estimator._backends.langfuse import Langfuse
from netlift_estimator._backends.phoenix import Phoenix
from netlift_estimator._backends.selection import without_sessions
from netlift_estimator._backends.tempo import Tempo
from netlift_estimator._http import without_secrets
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.ids import shown
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._readers.traces.outcomes import span_of
from netlift_estimator._readers.traces.registry import session_id_of
from netlift_estimator._sessions.reading import Reading

CLICKHOUSE = "clickhouse"
# How far beyond a period a search goes, to see where its sessions began and how they ended.
_MARGIN = timedelta(days=1)


def _clickhouse(url: str, look_back: timedelta, until: int | None) -> Backend:
    # Imported here, as its client is slow to load.
    from netlift_estimator._backends.clickhouse.server import ClickHouseServer

    return ClickHouseServer(url)


_OPENERS: dict[str, Callable[[str, timedelta, int | None], Backend]] = {
    CLICKHOUSE: _clickhouse,
    "tempo+http(s)": Tempo,
    "jaeger+http(s)": Jaeger,
    "phoenix+http(s)": Phoenix,
    "langfuse+http(s)": Langfuse,
}
_TRACE_PAGES = {
    "jaeger": "/trace/{trace}",
    "phoenix": "/redirects/traces/{trace}",
    "langfuse": "/trace/{trace}",
}
SCHEMES = " or ".join(", ".join(f"{scheme}://" for scheme in _OPENERS).rsplit(", ", 1))


def open_backend(url: str, look_back: timedelta, *, until: int | None = None) -> Backend:
    """Only ClickHouse can say what changed. Others search `look_back` again, and not past `until`."""
    # These warn of each attempt, and a failure that lasts is raised with its reason anyway.
    for client in ("clickhouse_connect", "urllib3.connectionpool"):
        logging.getLogger(client).setLevel(logging.ERROR)
    if not (scheme := scheme_of(url)):
        raise InputError(f"A backend is a URL that starts with {SCHEMES}.")
    if not (opener := _OPENERS.get(re.sub("https?$", "http(s)", scheme))):
        raise InputError(f"{scheme}:// is not a backend. Start the URL with {SCHEMES}.")
    return opener(url, look_back, until)


def check_cluster_use(url: str | None, labeller: Labeller, *, alone: bool = True) -> None:
    """`url` is None for a data folder. Raises `InputError` where a cluster would stay idle."""
    if not alone or (url and scheme_of(url) != CLICKHOUSE):
        raise InputError("--cluster reads one clickhouse:// backend or one data folder, and no other source.")
    if not labeller.is_portable:
        raise InputError(
            "--cluster cannot run a function or the encoder as --classifier. Leave out one of the two."
        )


def scheme_of(url: str) -> str:
    """The one part of an unchecked URL that is safe to show. Empty if there is none."""
    match = re.match("([a-z][a-z0-9+.-]*)://", url, re.IGNORECASE)
    return match[1].lower() if match else ""


def viewer_of(url: str) -> str | None:
    """The address of a trace in the backend's own pages, if it has any."""
    page = _TRACE_PAGES.get(scheme_of(url).partition("+")[0])
    return page and without_secrets(url.partition("+")[2]).rstrip("/") + page


def is_backend(url: str) -> bool:
    return scheme_of(url).partition("+")[0] in (scheme.partition("+")[0] for scheme in _OPENERS)


def read_period(url: str, since: int, until: int | None, notes: Notes) -> Iterator[Span]:
    """The spans of the sessions that started from `since` and before `until`, and of their outcomes."""
    last = None if until is None else until + int(_MARGIN.total_seconds()) * SECOND

    def is_outside(reading: Reading) -> bool:
        start = reading.session.start if reading.session else min(record.start for record in reading.records)
        return start < since or (until is not None and start >= until)

    with closing(open_backend(url, _MARGIN, until=last)) as backend:
        changes = backend.changes(since, None, notes)
        # By the id of a trace or a session.
        inside: dict[str, bool] = {}
        for batch in map(list, changes.batches):
            kept = without_sessions(batch, is_outside)
            if changes.outcomes:
                inside |= {id: False for id in _ids(batch) if id not in inside}
                inside |= dict.fromkeys(_ids(kept), True)
            yield from kept
        for one in changes.outcomes:
            if (wanted := inside.get(id := one.session or one.trace)) is None:
                notes.add(
                    "Left out {n} score(s) or annotation(s) of traces or sessions from outside the period, "
                    "or that were never recorded",
                    shown(id),
                )
            elif wanted:
                yield span_of(one)


def _ids(spans: list[Span]) -> set[str]:
    return {id for span in spans for id in (span.trace_id, session_id_of(span)) if id}
