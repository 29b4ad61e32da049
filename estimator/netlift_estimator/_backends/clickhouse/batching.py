"""Which traces to read together, so that each batch gives the sessions that all spans at once would."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from netlift_estimator._backends.clickhouse import roles
from netlift_estimator._model.span import DAY

BATCH_SPANS = 20_000
"""A batch ends with the group of sessions that takes it past this."""


def batches(index: pd.DataFrame, since: int) -> Iterator[pd.DataFrame]:
    """The changed traces and those they need, with the columns `spans`, `first` and `last`, by trace.

    `index` has one or more rows for each `trace`, `session` and `service` (all hashes), with the number of
    `spans`, the `first` and `last` of their starts, their `roles`, and whether any has `changed`.
    """
    if not index["changed"].any():
        return iter(())
    trace, group = _groups(index)
    spans, first, last, changed = (index[name].to_numpy() for name in ("spans", "first", "last", "changed"))
    traces = pd.DataFrame(
        {
            "spans": _folded(np.add, spans, trace, 0),
            "first": _folded(np.minimum, first, trace, first.max()),
            "last": _folded(np.maximum, last, trace, last.min()),
        },
        index=_folded(np.maximum, index["trace"].to_numpy(), trace, 0),
        copy=False,
    )
    size = _folded(np.add, traces["spans"].to_numpy(), group, 0)
    begins = _folded(np.minimum, traces["first"].to_numpy(), group, first.max())
    ends = _folded(np.maximum, traces["last"].to_numpy(), group, last.min())
    wanted = np.zeros(len(size), bool)
    wanted[group[trace[changed > 0]]] = True
    # Neighbours in time share a batch, which then reads a narrow range. Long sessions would widen each.
    long = ends - begins > DAY
    order = np.lexsort((begins, long))
    order = order[(wanted & (ends >= since))[order]]
    number = np.full(len(size), -1, np.int32)
    number[order] = (size[order].cumsum() - size[order]) // BATCH_SPANS * 2 + long[order]
    rows = np.flatnonzero(number[group] >= 0)
    rows = rows[np.lexsort((traces["first"].to_numpy()[rows], number[group[rows]]))]
    return _slices(traces.iloc[rows], np.flatnonzero(np.diff(number[group[rows]], prepend=-1)).tolist())


def _slices(traces: pd.DataFrame, starts: list[int]) -> Iterator[pd.DataFrame]:
    return (traces.iloc[start:stop] for start, stop in pairwise([*starts, len(traces)]))


def _folded(function: np.ufunc, values: np.ndarray, by: np.ndarray, start: int) -> np.ndarray:
    found = np.full(int(by.max()) + 1, start, values.dtype)
    function.at(found, by, values)
    return found


def joining_sessions(index: pd.DataFrame) -> set[int] | None:
    """The ids through which other traces may be joined to these. None if any may be, by its service."""
    _, by_id, by_service = _links(index)
    return None if by_service.any() else set(index["session"][by_id].unique().tolist())


def _links(index: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's trace as a number, and the rows that join theirs to others by id and by service."""
    trace, distinct = pd.factorize(index["trace"].to_numpy())
    session, role = index["session"].to_numpy(), index["roles"].to_numpy()
    trace, named = trace.astype(np.int32), session != 0
    own = named & (role & roles.OWN > 0)
    # A framework's id gives way to netlift's. A constant one would otherwise join every session.
    any_id = np.zeros(len(distinct), session.dtype)
    any_id[trace[own]] = session[own]
    settled, has_id = any_id != 0, np.zeros(len(distinct), bool)
    settled[trace[own & (session != any_id[trace])]] = False
    has_id[trace[named]] = True
    # Traces without an id continue one another by their histories, within a service.
    return trace, own | (named & ~settled[trace]), (role & roles.FOREIGN > 0) & ~has_id[trace]


def _groups(index: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each row's trace, and each trace's set of those that sessions join, directly or through others."""
    trace, by_id, by_service = _links(index)
    session, service, role = (index[name].to_numpy() for name in ("session", "service", "roles"))
    # Traces without an id read differently if the service has any turn of netlift's, so one goes with them.
    turns = index[(role & roles.TURN > 0) & np.isin(service, service[by_service])]
    by_service[turns.groupby("service")["first"].idxmin().to_numpy(int)] = True

    link, links = pd.factorize(np.concatenate([session[by_id], service[by_service]]))
    traces = int(trace.max()) + 1
    ends = np.concatenate([trace[by_id], trace[by_service]]), link.astype(np.int32) + traces
    size = traces + len(links)
    graph = coo_array((np.ones(len(link), bool), ends), shape=(size, size))
    return trace, np.asarray(connected_components(graph, directed=False)[1][:traces])
