"""Loads the phrases and finds them in a clause."""

import hashlib
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

from netlift._shared.signals.prose import Clause, clauses_of, words_of
from netlift._shared.signals.spelling import Spelling

_CHOICE = re.compile(r"\{([^{}]*)\}")
_END = ""
"""Follows the last word, and is in no phrase."""

Hint = tuple[int, int, str]
"""The start and end of telling words, and their kind."""


@dataclass(slots=True)
class Match:
    labels: frozenset[str]
    start: int
    end: int


@dataclass(slots=True)
class _Node:
    following: dict[str, "_Node"] = field(default_factory=dict)
    labels: dict[str, frozenset[str]] = field(default_factory=dict)
    """By the place in a clause where the phrase counts: anywhere, opening or alone."""
    anywhere: tuple[str, ...] = ()
    """The labels that count anywhere, sorted."""


class Dictionary:
    """Phrases in a tree of words, so that the time per message does not grow with their number."""

    def __init__(self, source: str, extra: Mapping[str, Sequence[str]]) -> None:
        tables = tomllib.loads(source)
        own = sorted({(signal, phrase) for signal, phrases in extra.items() for phrase in phrases})
        self.digest = hashlib.sha256(repr((tables, own)).encode()).hexdigest()[:8]
        spelling = tables["spelling"]
        mistyped = words_of(" ".join(tables["words"]["often_mistyped"].split()))
        self.spelling = Spelling(spelling["characters"], spelling["words"], mistyped)
        self.negators = self._word_set(tables["words"]["negators"])
        self.conditions = self._word_set(tables["words"]["conditions"])
        self.fillers = self._word_set(tables["words"]["fillers"])
        self.question_openers = self._word_set(tables["words"]["question_openers"])
        self.grim = self._word_set(tables["words"]["grim"]) | self.negators
        self._root = _Node()
        for label, places in tables["phrases"].items():
            for place, patterns in places.items():
                for pattern in patterns:
                    for phrase in _expand(pattern, tables["groups"]):
                        _add(self._root, self.spelling.read(words_of(phrase)), label, place)
        self._hints = _Node()
        for hint, phrases in tables["hints"].items():
            for phrase in phrases.split("|"):
                _add(self._hints, self.spelling.read(words_of(phrase)), hint, "anywhere")
        # A tree of their own, or a longer built-in phrase would hide them.
        self._own = _Node()
        for signal, phrase in own:
            words = self.spelling.read(word for clause in clauses_of(phrase) for word in clause.words)
            _add(self._own, words, signal, "anywhere")

    def hints(self, words: Sequence[str]) -> list[Hint]:
        return _every(self._hints, words)

    def find_own(self, clauses: Sequence[Clause]) -> Iterator[tuple[str, tuple[str, ...], tuple[str, ...]]]:
        """Each of the team's phrases as its signal, its words, and the words before it in its clause."""
        if not self._own.following:
            return
        # A team's phrase may hold a comma, so it is sought across clauses.
        words = [word for clause in clauses for word in clause.words]
        places = [place for clause in clauses for place in range(len(clause.words))]
        for start, end, signal in _every(self._own, words):
            yield signal, tuple(words[start:end]), tuple(words[start - places[start] : start])

    def find(self, words: tuple[str, ...]) -> list[Match]:
        """The longest phrases from left to right, never overlapping."""
        found, free, opening, padded = [], 0, True, (*words, _END)
        for start, node in enumerate(map(self._root.following.get, words)):
            if (node is None and not opening) or start < free:
                continue
            longest, end = None, start
            while node is not None:
                end += 1
                if node.labels and (labels := self._labels_at(node, padded[end], opening)):
                    longest, free = labels, end
                node = node.following.get(padded[end])
            if longest:
                found.append(Match(longest, start, free))
                # "Thanks now add a test" has no comma, yet a request opens after the thanks.
                opening = opening and "praise" in longest
            elif opening:
                opening = words[start] in self.fillers
        return found

    def _labels_at(self, node: _Node, next_word: str, opening: bool) -> frozenset[str] | None:
        if opening and "alone" in node.labels and (next_word == _END or next_word in self.fillers):
            return node.labels["alone"]
        return node.labels.get("opening" if opening and "opening" in node.labels else "anywhere")

    def _word_set(self, text: str) -> frozenset[str]:
        return frozenset(self.spelling.read(word for part in text.split() for word in words_of(part)))


def load(extra: Mapping[str, Sequence[str]]) -> Dictionary:
    """The built-in phrases and a team's own, by signal. Those are taken literally and fire unless negated."""
    return Dictionary(
        resources.files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"), extra
    )


@cache
def built_in() -> Dictionary:
    return load({})


def _every(root: _Node, words: Sequence[str]) -> list[tuple[int, int, str]]:
    """All the phrases of a tree, overlapping or not: the start and the end, for each label."""
    found, padded = [], (*words, _END)
    for start, node in enumerate(map(root.following.get, words)):
        end = start
        while node is not None:
            end += 1
            for label in node.anywhere:
                found.append((start, end, label))
            node = node.following.get(padded[end])
    return found


def _add(node: _Node, words: Sequence[str], label: str, place: str) -> None:
    for word in words:
        node = node.following.get(word) or node.following.setdefault(word, _Node())
    node.labels[place] = node.labels.get(place, frozenset()) | {label}
    if place == "anywhere":
        node.anywhere = tuple(sorted(node.labels[place]))


def _expand(pattern: str, groups: Mapping[str, Any]) -> list[str]:
    choice = _CHOICE.search(pattern)
    if choice is None:
        return [pattern]
    options = groups[choice[1][1:]] if choice[1].startswith("@") else choice[1]
    rests = _expand(pattern[choice.end() :], groups)
    return [
        pattern[: choice.start()] + option.strip() + rest for option in options.split("|") for rest in rests
    ]
