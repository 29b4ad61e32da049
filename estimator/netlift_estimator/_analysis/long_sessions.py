"""Sessions that cannot be one conversation, and so get no row in the session table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.ids import outsized, shown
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


@dataclass(frozen=True, slots=True)
class Sizes:
    turns: NDArray[np.int32]
    calls_and_votes: NDArray[np.int32]
    placeholder: NDArray[np.bool_]
    """The id is one."""


def conversations(agent: str, ids: NDArray[np.object_], sizes: Sizes, notes: Notes) -> NDArray[np.bool_]:
    """Which of one agent's sessions are. Whatever shares an id also shares its arm, and cannot be split."""
    odd = sizes.placeholder | (sizes.turns > MOST_TURNS) | (sizes.calls_and_votes > MOST_CALLS_AND_VOTES)
    if sizes.turns.max(initial=0) >= FEWEST_SHARED_TURNS:
        odd[outsized(dict(enumerate(sizes.turns.tolist())), FEWEST_SHARED_TURNS)] = True
    for at in np.flatnonzero(odd).tolist():
        counts = f"{sizes.turns[at]:,} turn(s) and {sizes.calls_and_votes[at]:,} call(s) or vote(s)"
        notes.add(
            _PLACEHOLDER if sizes.placeholder[at] else _SHARED, f"{shown(ids[at])} of {agent} with {counts}"
        )
    return ~odd
