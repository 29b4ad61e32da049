"""Two components' combinations as the arms of a component of their own, such as model+prompt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations

from netlift_estimator._model.results import JOINED
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment

MOST_PAIRS = 3
MOST_CELLS = 50

Chances = tuple[tuple[str, float], ...]


@dataclass(frozen=True, slots=True)
class Pair:
    first: str
    second: str

    @property
    def name(self) -> str:
        return f"{self.first}{JOINED}{self.second}"

    def shared(self, rows: Sequence[SessionRow]) -> list[tuple[SessionRow, Assignment, Assignment]]:
        return [
            (row, row.assignments[self.first], row.assignments[self.second])
            for row in rows
            if self.first in row.assignments and self.second in row.assignments
        ]

    def crossed(self, rows: Sequence[SessionRow]) -> list[SessionRow]:
        """The sessions that carry both components, each assigned to its cell."""
        return [replace(row, assignments={self.name: _cell(*both)}) for row, *both in self.shared(rows)]


def pairs_of(rows: Sequence[SessionRow]) -> tuple[list[Pair], list[str]]:
    """The pairs of components worth crossing, busiest first, and a warning for each that cannot be."""
    counts: Counter[Pair] = Counter()
    for components, sessions in Counter(tuple(sorted(row.assignments)) for row in rows).items():
        counts.update({Pair(*names): sessions for names in combinations(components, 2)})
    taken = {component for row in rows for component in row.assignments}
    pairs: list[Pair] = []
    warnings = []
    for pair in sorted(counts, key=lambda pair: (-counts[pair], pair.name)):
        shared = pair.shared(rows)
        cells = {(first.arm, second.arm) for _, first, second in shared}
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
        elif any(first.unit != second.unit for _, first, second in shared):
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
        probabilities = _product(tuple(first.probabilities.items()), tuple(second.probabilities.items()))
        if any(
            len(each) == 1 and sum(each.values()) < 1 for each in (first.probabilities, second.probabilities)
        ):
            # A log of the drawn arm alone tells nothing of the other cells.
            probabilities = {arm: probabilities.get(arm, 0.0)}
    return Assignment(arm, probabilities, first.unit, first.switched or second.switched)


@lru_cache(maxsize=64)
def _product(first: Chances, second: Chances) -> dict[str, float]:
    """Cached, so that the sessions of one experiment share one table."""
    return {_name(one, other): p * q for one, p in first for other, q in second}
