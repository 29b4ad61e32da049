"""Reads a word's variants as one: typos, stretched letters, accents, and Traditional characters."""

import re
from collections.abc import Iterable, Mapping

from netlift._shared.signals.prose import Clause, Prose

_STRETCHED = re.compile(r"([a-z])\1\1+")
# A shorter word that loses a letter is often another word.
_LONG = 7


class Spelling:
    def __init__(self, character_pairs: str, words: Mapping[str, str], often_mistyped: Iterable[str]) -> None:
        self._characters = {ord(pair[0]): pair[1] for pair in character_pairs.split()}
        self._words = {typo: word for word in often_mistyped for typo in _typos(word)} | dict(words)
        self._changed = frozenset(typed for typed, word in self._words.items() if typed != word)

    def read(self, words: Iterable[str]) -> tuple[str, ...]:
        text = " ".join(words)
        if not text.isascii():
            text = text.translate(self._characters)
        # Few words are stretched, and a search is quicker than a substitution that finds nothing.
        plain = (_STRETCHED.sub(r"\1", text) if _STRETCHED.search(text) else text).split()
        return tuple(map(self._words.get, plain, plain))

    def clauses_of(self, prose: Prose) -> list[Clause]:
        """Most messages need no change, which is quicker to see in all their words at once."""
        text = " ".join(prose.words)
        if text.isascii() and self._changed.isdisjoint(prose.words) and not _STRETCHED.search(text):
            return prose.clauses
        return [Clause(self.read(clause.words), clause.asks) for clause in prose.clauses]


def _typos(word: str) -> Iterable[str]:
    for place in range(1, len(word) - 1):
        yield word[:place] + word[place + 1] + word[place] + word[place + 2 :]
        if len(word) >= _LONG:
            yield word[:place] + word[place + 1 :]
