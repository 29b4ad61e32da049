"""Which traces to read together, so that each batch gives the sessions that all spans at once would."""

from collections.abc import Iterator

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

    `index` has a row for each `trace`, `session` and `service` (all hashes), with the number of
    `spans`, the `first` and `last` of their starts, their `roles`, and whether any has `changed`.
    """
    if not index["changed"].any():
        return
    index = index.assign(group=_groups(index))
    groups = index.groupby("group").agg(
        spans=("spans", "sum"), first=("first", "min"), last=("last", "max"), changed=("changed", "max")
    )
    groups = groups[(groups["changed"] > 0) & (groups["last"] >= since)]
    # Neighbours in time share a batch, which then reads a narrow range. Long sessions would widen each.
    groups = groups.assign(long=groups["last"] - groups["first"] > DAY).sort_values(["long", "first"])
    number = (groups["spans"].cumsum() - groups["spans"]) // BATCH_SPANS * 2 + groups["long"]
    for _, rows in index.groupby(index["group"].map(number)):
        traces = rows.groupby("trace").agg(
            spans=("spans", "sum"), first=("first", "min"), last=("last", "max")
        )
        yield traces.sort_values("first")


def joining_sessions(index: pd.DataFrame) -> set[int] | None:
    """The ids through which other traces may be joined to these. None if any may be, by its service."""
    _, by_id, by_service = _links(index)
    return None if by_service.any() else set(index["session"][by_id].unique().tolist())


def _links(index: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's trace as a number, and the rows that join theirs to others by id and by service."""
    trace, distinct = pd.factorize(index["trace"].to_numpy())
    session, role = index["session"].to_numpy(), index["roles"].to_numpy()
    named = session != 0
    own = named & (role & roles.OWN > 0)
    # A framework's id gives way to netlift's. A constant one would otherwise join every session.
    any_id = np.zeros(len(distinct), session.dtype)
    any_id[trace[own]] = session[own]
    settled, has_id = any_id != 0, np.zeros(len(distinct), bool)
    settled[trace[own & (session != any_id[trace])]] = False
    has_id[trace[named]] = True
    # Traces without an id continue one another by their histories, within a service.
    return trace, own | (named & ~settled[trace]), (role & roles.FOREIGN > 0) & ~has_id[trace]


def _groups(index: pd.DataFrame) -> np.ndarray:
    """Numbers the sets of traces that are joined by a session, directly or through others."""
    trace, by_id, by_service = _links(index)
    session, service, role = (index[name].to_numpy() for name in ("session", "service", "roles"))
    # Traces without an id read differently if the service has any turn of netlift's, so one goes with them.
    turns = index[(role & roles.TURN > 0) & np.isin(service, service[by_service])]
    by_service[turns.groupby("service")["first"].idxmin().to_numpy(int)] = True

    link, links = pd.factorize(np.concatenate([session[by_id], service[by_service]]))
    traces = int(trace.max()) + 1
    ends = np.concatenate([trace[by_id], trace[by_service]]), link + traces
    size = traces + len(links)
    graph = coo_array((np.ones(len(link), bool), ends), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1][trace])
