"""Sessions that cannot be one conversation, and so get no row in the session table."""

from collections.abc import Sequence
from typing import NamedTuple

from netlift_estimator._model.ids import is_placeholder, outsized, shown
from netlift_estimator._model.notes import Notes

MOST_TURNS = 10_000
MOST_CALLS_AND_VOTES = 200_000
FEWEST_SHARED_TURNS = 1_000

_CURE = "Give each conversation its own id."
_PLACEHOLDER = f"{{n}} session(s) have a placeholder for an id, and are left out of the estimates. {_CURE}"
_SHARED = (
    "{n} session(s) are too long for one conversation, and are left out of the estimates. The id is "
    f"probably shared by mistake. {_CURE}"
)


class Size(NamedTuple):
    turns: int
    calls_and_votes: int


def not_conversations(agent: str, sessions: Sequence[tuple[str, Size]], notes: Notes) -> set[str]:
    """Of one agent's session ids. Whatever shares one also shares its arm, so it cannot be split up."""
    shared = set(outsized({id: size.turns for id, size in sessions}, FEWEST_SHARED_TURNS))
    found = set()
    for id, size in sessions:
        too_long = id in shared or size.turns > MOST_TURNS or size.calls_and_votes > MOST_CALLS_AND_VOTES
        if problem := _PLACEHOLDER if is_placeholder(id) else _SHARED if too_long else None:
            counts = f"{size.turns:,} turn(s) and {size.calls_and_votes:,} call(s) or vote(s)"
            notes.add(problem, f"{shown(id)} of {agent} with {counts}")
            found.add(id)
    return found
