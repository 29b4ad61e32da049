"""A component's tests, one after another. Estimates are of the current one alone."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from netlift._shared.variants import COMPONENT
from netlift_estimator._model.column import Coded
from netlift_estimator._model.experiment import UNNAMED, name_of_test
from netlift_estimator._model.table import Mask, SessionTable
from netlift_estimator._stats.forecast import RECENT

FEWEST_SESSIONS = 5
"""Fewer are somebody's try, and no test."""
MISSED_SESSIONS = 50
"""A test has ended once it would have had so many of the agent's later sessions."""
MOST_AT_ONCE = 10


@dataclass(frozen=True, slots=True, eq=False)
class Test:
    name: str
    members: Mask
    first: float
    last: float
    ended: bool
    """Another has taken its place, or the agent has gone on without it for a week."""


@dataclass(frozen=True, slots=True)
class Tests:
    """Of one component."""

    found: list[Test]
    """The current one first, and then the latest."""
    kept: Mask | None = None
    """The sessions of the estimates, unless those are all."""
    warning: str | None = None


def find_tests(table: SessionTable, component: str, arms: Collection[str] = ()) -> Tests:
    """With `arms`, the current test is the latest in which all of them ran."""
    column = table.arms[component]
    names = Coded.of(map(name_of_test, column.values))
    codes = names.codes[column.codes]
    # A prompt's trials each bring a version of their own, so none repeats another.
    if component.startswith(COMPONENT) or not any(names.values):
        return Tests([])
    starts = np.nan_to_num(table.start)
    sessions, first, last, ended = _extents(codes, starts)
    named = [at for at, name in enumerate(names.values) if name]
    if int((~ended[named]).sum()) > MOST_AT_ONCE:
        drawn = np.isin(codes, named)
        whole = Test(UNNAMED, drawn, float(starts[drawn].min()), float(starts[drawn].max()), False)
        warning = (
            f"{len(named):,} tests of {component} run side by side, so they count as one. Their salt or "
            "experiment= probably holds an id."
        )
        return Tests([whole], warning=warning)
    real = [at for at in named if sessions[at] >= FEWEST_SESSIONS]
    # A test may be drawn in working hours only.
    over = ended & ((last < max(last[real], default=0)) | (last < starts.max() - RECENT))
    real.sort(key=lambda at: (ended[at], -(last if ended[at] else first)[at], names.values[at]))
    found = [
        Test(str(names.values[at]), codes == at, float(first[at]), float(last[at]), bool(over[at]))
        for at in real[: MOST_AT_ONCE + 1]
    ]
    fitting = (
        [each for each in found if table.take(each.members).arm_names(component) >= set(arms)]
        if arms
        else found
    )
    if len(named) == 1 or not fitting:
        return Tests(found)
    current = fitting[0]
    routed = column.where(bool) & ~np.isin(codes, named)
    kept = current.members | (routed & (starts >= current.first))
    others = [each for each in found if each is not current]
    example = others[0].name if others else next(names.values[at] for at in named if at not in real)
    example = f"{component}:{example}" if len(table.arms) > 1 else example
    warning = (
        f"The estimates for {component} are of the test {current.name} alone, which leaves out "
        f"{int((column.where(bool) & ~kept).sum()):,} session(s). --where experiment={example} shows another."
    )
    return Tests([current, *others], kept, warning)


def _extents(codes: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each code its sessions, first and last start, and whether it has ended."""
    sessions = np.bincount(codes)
    first, last = np.full(len(sessions), np.inf), np.full(len(sessions), -np.inf)
    np.minimum.at(first, codes, starts)
    np.maximum.at(last, codes, starts)
    ordered = np.sort(starts)
    through = np.searchsorted(ordered, last, "right")
    share = sessions / (through - np.searchsorted(ordered, first))
    return sessions, first, last, (len(starts) - through) * share >= MISSED_SESSIONS


def in_current_tests(table: SessionTable) -> SessionTable:
    for component in list(table.arms):
        table = narrowed(table, component, find_tests(table, component).kept)
    return table


def narrowed(table: SessionTable, component: str, kept: Mask | None) -> SessionTable:
    """The other sessions stay for other components, without an arm of this one."""
    if kept is None:
        return table
    column = table.arms[component]
    blanked = Coded(np.where(kept, column.codes, len(column.values)), [*column.values, None])
    return replace(table, arms={**table.arms, component: blanked.take(np.arange(len(table)))})
