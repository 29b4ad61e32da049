"""Keeps ids that stand for nobody, or for many, from deciding anything. Stored sessions keep theirs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netlift_estimator._model.column import Coded, commonest_first
from netlift_estimator._model.ids import (
    FEWEST_SHARED_SESSIONS,
    is_placeholder,
    keeps_to_one_arm,
    outsized,
    shown,
)
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import Arms, Mask, SessionTable

MOST_NAMED = 5
"""Placeholders of one agent. Any others name nobody all the same."""
_CURE = "Send each person's own id, or none."


def shared_users(table: SessionTable) -> list[str]:
    """The ids with more sessions than one person among so many can have."""
    sessions = np.bincount(table.user.codes, minlength=len(table.user.values))
    if not any(table.user.values[at] for at in np.flatnonzero(sessions >= FEWEST_SHARED_SESSIONS).tolist()):
        return []
    return outsized({user: count for user, count in table.user.counts().items() if user})


def sessions_of(table: SessionTable, users: Sequence[str]) -> Mask:
    return table.user.where(set(users).__contains__)


def about_shared_user(table: SessionTable, user: str) -> str:
    count = int(sessions_of(table, [user]).sum())
    return (
        f"The user id {shown(user)} has {count:,} of {len(table):,} sessions, "
        "so it is probably a robot's, or shared by mistake."
    )


def without_wrong_users(tables: Sequence[SessionTable]) -> tuple[list[SessionTable], list[str]]:
    """The tables, and warnings. A placeholder names nobody, and an arm that a wrong id chose is void."""
    kept, warnings = [], []
    for table in tables:
        mended, said = _mended(table)
        kept += [mended] * bool(len(mended))
        warnings += [f"{table.agent}: {sentence}" for sentence in said]
    return kept, warnings


def _mended(table: SessionTable) -> tuple[SessionTable, list[str]]:
    nobody = set(filter(is_placeholder, filter(None, table.user.values)))
    counts = {user: count for user, count in table.user.counts().items() if user in nobody} if nobody else {}
    placeholders = commonest_first(counts)
    unnamed = (
        replace(table, user=table.user.map(lambda user: None if user in counts else user))
        if counts
        else table
    )
    shared = shared_users(unnamed)
    if not placeholders and not shared:
        return table, []
    suspect = sessions_of(table, placeholders + shared)
    void = {name: suspect & column.where(_by_user) for name, column in table.arms.items()}
    said = []
    for user in placeholders[:MOST_NAMED] + shared:
        own = sessions_of(table, [user])
        for name, column in table.arms.items():
            if keeps_to_one_arm(_by_arm(column, own), _by_arm(column, ~suspect)):
                void[name] |= own
        chosen = ", ".join(name for name, rows in void.items() if rows[own].any())
        effect = f"It decided their {chosen}, so they are left out there."
        if user in counts:
            problem = (
                f"The user id {shown(user)} of {counts[user]:,} of {len(table):,} sessions is a placeholder."
            )
            said.append(f"{problem} {effect if chosen else 'They count as having no user.'} {_CURE}")
        elif chosen:
            said.append(f"{about_shared_user(table, user)} {effect} {_CURE}")
    if len(placeholders) > MOST_NAMED:
        said.append(f"{len(placeholders) - MOST_NAMED:,} rarer user ids are placeholders too.")
    unnamed = replace(unnamed, arms={name: _without(table.arms[name], rows) for name, rows in void.items()})
    return unnamed.take(unnamed.assigned() | ~table.assigned()), said


def _by_user(assignment: Assignment | None) -> bool:
    return assignment is not None and assignment.unit == "user"


def _by_arm(column: Arms, rows: Mask) -> Counter[str]:
    counts = column.take(rows).map(lambda each: each.arm if each else "").counts()
    del counts[""]
    return counts


def _without(column: Arms, rows: Mask) -> Arms:
    return Coded(np.where(rows, len(column.values), column.codes), [*column.values, None])
