"""Searches a text for any of many patterns.

`re` would try each of them at every character. Here one is tried only if the text holds its clues, and is
compiled only then, so that neither importing the package nor the first search pays for them all.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter

from netlift._shared.clues import Branch, branches_of

_compiled = cache(partial(re.compile, flags=re.MULTILINE))
_PIECE = 4
# In characters times clues.
_WORTH_SIFTING = 4000


class Scanned(str):
    """A text that many searches go over. It is read once, for the pieces of four bytes that it holds."""

    pieces: set[int]

    @classmethod
    def of(cls, text: str) -> "Scanned":
        scanned = cls(text)
        scanned.pieces = _pieces(text)
        return scanned

    def excerpt(self, lines: Iterable[str]) -> "Scanned":
        """Some of its lines."""
        scanned = Scanned("\n".join(lines))
        scanned.pieces = self.pieces
        return scanned


class Phrases:
    """Alternatives, in which `^` and `$` are the ends of any line."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def within(self, text: str) -> bool:
        return _sieve(self.pattern).first_in(text) is not None

    def dropped_from(self, lines: list[str], whole: Scanned) -> list[str]:
        """The lines that have no match. They are some of `whole`."""
        return (
            [line for line in lines if not self.within(line)] if self.within(whole.excerpt(lines)) else lines
        )


def any_of(*phrases: str) -> Phrases:
    return Phrases("|".join(phrases))


class Kinds:
    """Phrases by kind."""

    def __init__(self, **phrases: Phrases) -> None:
        self.phrases = phrases
        self._kinds, self._patterns = list(phrases), [one.pattern for one in phrases.values()]

    def first_in(self, text: str) -> str | None:
        """The earliest kind in the table that `text` has a phrase of."""
        rank = _sieve(*self._patterns).first_in(text)
        return None if rank is None else self._kinds[rank]


@dataclass(frozen=True, slots=True)
class _Candidate:
    rank: int
    clue: str
    pieces: set[int]
    branch: Branch


class _Sieve:
    """A long text's pieces rule out most clues, without a search for each."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._all = [
            _Candidate(rank, clue, _pieces(clue), branch)
            for rank, pattern in enumerate(patterns)
            for branch in branches_of(pattern)
            for clue in branch.clues[0]
        ]
        self._short = [candidate for candidate in self._all if not candidate.pieces]
        self._by_piece: dict[int, list[_Candidate]] = {}
        for candidate in self._all:
            if candidate.pieces:
                self._by_piece.setdefault(min(candidate.pieces), []).append(candidate)

    def first_in(self, text: str) -> int | None:
        """The place of the earliest pattern that matches."""
        for one in self._candidates(text):
            if (
                one.clue in text
                and _has_clues(text, one.branch)
                and _compiled(one.branch.pattern).search(text)
            ):
                return one.rank
        return None

    def _candidates(self, text: str) -> list[_Candidate]:
        if len(text) * len(self._all) < _WORTH_SIFTING or not isinstance(text, Scanned):
            return self._all
        found = [
            candidate
            for piece in text.pieces.intersection(self._by_piece)
            for candidate in self._by_piece[piece]
            if candidate.pieces <= text.pieces
        ]
        return sorted(found + self._short, key=attrgetter("rank"))


def _pieces(text: str) -> set[int]:
    """Taking each four bytes for one number keeps the loop in C."""
    data, found = memoryview(text.encode(errors="replace")), set[int]()
    for start in range(_PIECE):
        rest = data[start:]
        found.update(rest[: len(rest) - len(rest) % _PIECE].cast("I"))
    return found


def _has_clues(text: str, branch: Branch) -> bool:
    return all(any(map(text.__contains__, choices)) for choices in branch.clues[1:])


@cache
def _sieve(*patterns: str) -> _Sieve:
    return _Sieve(patterns)
