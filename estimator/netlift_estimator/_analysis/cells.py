"""Two components' combinations as the arms of a component of their own, such as model+prompt."""

from dataclasses import dataclass, replace

import numpy as np

from netlift_estimator._model.column import Coded
from netlift_estimator._model.results import JOINED
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import SessionTable

MOST_PAIRS = 3
MOST_CELLS = 50
MOST_ON_OFFER = 10_000
"""Combinations with a logged probability, whether or not any session got them."""


@dataclass(frozen=True, slots=True)
class Pair:
    first: str
    second: str

    @property
    def name(self) -> str:
        return f"{self.first}{JOINED}{self.second}"

    def both(self, table: SessionTable) -> Coded[tuple[Assignment, Assignment] | None]:
        """Each session's two assignments, if it has both."""
        first, second = table.arms[self.first], table.arms[self.second]
        _, rows, codes = np.unique(
            first.codes * len(second.values) + second.codes, return_index=True, return_inverse=True
        )
        found = ((first[at], second[at]) for at in rows.tolist())
        return Coded(codes, [(one, other) if one and other else None for one, other in found])

    def crossed(self, table: SessionTable) -> SessionTable:
        """With the sessions that carry both components assigned to their cells."""
        return replace(table, arms={self.name: self.both(table).map(lambda both: both and _cell(*both))})


def pairs_of(table: SessionTable) -> tuple[list[Pair], list[str]]:
    """The pairs of components worth crossing, busiest first, and a warning for each that cannot be."""
    assigned = np.array([table.assigned(name) for name in table.arms], dtype=np.float32).reshape(
        -1, len(table)
    )
    names, together = list(table.arms), np.triu(assigned @ assigned.T, 1)
    counts = {Pair(names[one], names[other]): together[one, other] for one, other in np.argwhere(together)}
    taken = set(names)
    pairs: list[Pair] = []
    warnings = []
    for pair in sorted(counts, key=lambda pair: (-counts[pair], pair.name)):
        shared = list(filter(None, pair.both(table).values))
        cells = {(first.arm, second.arm) for first, second in shared}
        # Otherwise one component fixes the other, and the cells would repeat its table.
        if len(cells) == max(len(set(arms)) for arms in zip(*cells, strict=True)):
            continue
        if len(pairs) == MOST_PAIRS:
            warnings.append(
                f"Only the {MOST_PAIRS} busiest pairs of components are estimated in combination."
            )
            break
        if len(cells) > MOST_CELLS:
            obstacle = f"there are {len(cells):,} and the limit is {MOST_CELLS}"
        elif any(len(a.probabilities or ()) * len(b.probabilities or ()) > MOST_ON_OFFER for a, b in shared):
            obstacle = f"over {MOST_ON_OFFER:,} are on offer"
        elif any(first.unit != second.unit for first, second in shared):
            # The user's history is a covariate of the session's draw, but an outcome of the sticky one.
            obstacle = "one sticks to the user and the other does not"
        elif pair.name in taken or len({_name(*cell) for cell in cells}) < len(cells):
            obstacle = f"a {JOINED} in their names makes them ambiguous"
        else:
            pairs.append(pair)
            taken.add(pair.name)
            continue
        warnings.append(f"Combinations of {pair.first} and {pair.second} are not estimated, as {obstacle}.")
    return pairs, warnings


def _name(first: str, second: str) -> str:
    return f"{first}{JOINED}{second}"


def _cell(first: Assignment, second: Assignment) -> Assignment:
    """Randomised only if both parts were. Draws that were not independent fail the probability check."""
    arm, probabilities = _name(first.arm, second.arm), None
    if first.probabilities and second.probabilities:
        probabilities = {
            _name(one, other): p * q
            for one, p in first.probabilities.items()
            for other, q in second.probabilities.items()
        }
        if any(
            len(each) == 1 and sum(each.values()) < 1 for each in (first.probabilities, second.probabilities)
        ):
            # A log of the drawn arm alone tells nothing of the other cells.
            probabilities = {arm: probabilities.get(arm, 0.0)}
    return Assignment(arm, probabilities, first.unit, first.switched or second.switched)
