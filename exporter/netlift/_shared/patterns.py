"""Searches a text for any of many patterns.

`re` would try each of them at every character. Here one is tried only if the text holds its clue, and is
compiled only then, so that neither importing the package nor the first search pays for them all.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial
from typing import NamedTuple

from netlift._shared.clues import branches_of

_compiled = cache(partial(re.compile, flags=re.MULTILINE))
_PIECE = 4


class Phrases:
    """Alternatives, in which `^` and `$` are the ends of any line."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def within(self, text: str) -> bool:
        for clue, pattern in _clued(self.pattern):  # noqa: SIM110, as a generator takes longer
            if clue in text and _compiled(pattern).search(text):
                return True
        return False

    def may_be_within(self, text: str) -> bool:
        """If not, no part of `text` has a match."""
        return any(map(text.__contains__, _clues(self.pattern)))

    def dropped_from(self, lines: list[str]) -> list[str]:
        """The lines that have no match."""
        return (
            [line for line in lines if not self.within(line)] if self.may_be_within("".join(lines)) else lines
        )


def any_of(*phrases: str) -> Phrases:
    return Phrases("|".join(phrases))


@cache
def _clued(pattern: str) -> list[tuple[str, str]]:
    return [(clue, branch.pattern) for branch in branches_of(pattern) for clue in branch.clues]


@cache
def _clues(pattern: str) -> set[str]:
    return {clue for clue, _ in _clued(pattern)}


class _Candidate(NamedTuple):
    rank: int
    kind: str
    clue: str
    pattern: str


class Kinds:
    """Phrases by kind. One pass over a text sifts their hundreds of clues, by four bytes of each."""

    def __init__(self, **phrases: Phrases) -> None:
        self.phrases = phrases

    def first_in(self, text: str) -> str | None:
        """The earliest kind in the table that `text` has a phrase of."""
        by_piece, short = _index(self)
        found = _pieces(text.encode(errors="replace"), by_piece)
        for _, kind, clue, pattern in sorted([*short, *(one for piece in found for one in by_piece[piece])]):
            if clue in text and _compiled(pattern).search(text):
                return kind
        return None


def _pieces(text: bytes, sought: Mapping[int, object]) -> set[int]:
    """Reading each four bytes as one number keeps the loop in C."""
    found: set[int] = set()
    for start in range(_PIECE):
        rest = memoryview(text)[start:]
        found.update(filter(sought.__contains__, rest[: len(rest) - len(rest) % _PIECE].cast("I")))
    return found


@cache
def _index(kinds: Kinds) -> tuple[dict[int, list[_Candidate]], list[_Candidate]]:
    """The candidates by a piece of their clue, and those whose clue is too short to have one."""
    by_piece, short = defaultdict(list), []
    wording = " ".join(phrases.pattern for phrases in kinds.phrases.values()).encode()
    for rank, (kind, phrases) in enumerate(kinds.phrases.items()):
        for clue, pattern in _clued(phrases.pattern):
            candidate, text = _Candidate(rank, kind, clue, pattern), clue.encode()
            pieces = [text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1)]
            if pieces:
                # What is rare among the patterns tends to be rare in texts.
                by_piece[int.from_bytes(min(pieces, key=wording.count), sys.byteorder)].append(candidate)
            else:
                short.append(candidate)
    return dict(by_piece), short
