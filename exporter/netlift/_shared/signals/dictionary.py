"""Loads the phrases and finds them in a clause."""

import hashlib
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from netlift._shared.signals.prose import Clause, clauses_of, words_of
from netlift._shared.signals.spelling import Spelling

_CHOICE = re.compile(r"\{([^{}]*)\}")


class Match(NamedTuple):
    labels: frozenset[str]
    start: int
    end: int


@dataclass(slots=True)
class _Node:
    following: dict[str, "_Node"] = field(default_factory=dict)
    labels: dict[str, frozenset[str]] = field(default_factory=dict)
    """By the place in a clause where the phrase counts: anywhere, opening or alone."""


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

    def hints(self, words: Sequence[str]) -> list[tuple[int, int, str]]:
        """The kind of every telling word, after its start and end."""
        return [(start, end, hint) for kinds, start, end in _every(self._hints, words) for hint in kinds]

    def find_own(
        self, clauses: Sequence[Clause]
    ) -> Iterator[tuple[list[str], tuple[str, ...], tuple[str, ...]]]:
        """Each of the team's phrases as its signals, its words, and the words before it in its clause."""
        if not self._own.following:
            return
        # A team's phrase may hold a comma, so it is sought across clauses.
        words = [word for clause in clauses for word in clause.words]
        places = [place for clause in clauses for place in range(len(clause.words))]
        for signals, start, end in _every(self._own, words):
            yield signals, tuple(words[start:end]), tuple(words[start - places[start] : start])

    def find(self, words: tuple[str, ...]) -> Iterator[Match]:
        """The longest phrases from left to right, never overlapping."""
        start, opening = 0, True
        first_words = self._root.following
        while start < len(words):
            match = self._longest(words, start, opening) if words[start] in first_words else None
            if match:
                yield match
                # "Thanks now add a test" has no comma, yet a request opens after the thanks.
                opening = opening and "praise" in match.labels
                start = match.end
            else:
                opening = opening and words[start] in self.fillers
                start += 1

    def _longest(self, words: tuple[str, ...], start: int, opening: bool) -> Match | None:
        node, best = self._root, None
        for end in range(start + 1, len(words) + 1):
            child = node.following.get(words[end - 1])
            if child is None:
                break
            node = child
            labels = node.labels.get("anywhere")
            if opening:
                labels = node.labels.get("opening", labels)
                if "alone" in node.labels and self._ends_thought(words, end):
                    labels = node.labels["alone"]
            if labels:
                best = Match(labels, start, end)
        return best

    def _word_set(self, text: str) -> frozenset[str]:
        return frozenset(self.spelling.read(word for part in text.split() for word in words_of(part)))

    def _ends_thought(self, words: tuple[str, ...], end: int) -> bool:
        return end == len(words) or words[end] in self.fillers


def load(extra: Mapping[str, Sequence[str]]) -> Dictionary:
    """The built-in phrases and a team's own, by signal. Those are taken literally and fire unless negated."""
    return Dictionary(
        resources.files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"), extra
    )


@cache
def built_in() -> Dictionary:
    return load({})


def _every(root: _Node, words: Sequence[str]) -> Iterator[tuple[list[str], int, int]]:
    """All the phrases of a tree, overlapping or not, each as its sorted labels, its start and its end."""
    for start, node in enumerate(map(root.following.get, words)):
        end = start + 1
        while node:
            if node.labels:
                yield sorted(node.labels["anywhere"]), start, end
            node, end = node.following.get(words[end]) if end < len(words) else None, end + 1


def _add(node: _Node, words: Sequence[str], label: str, place: str) -> None:
    for word in words:
        node = node.following.get(word) or node.following.setdefault(word, _Node())
    node.labels[place] = node.labels.get(place, frozenset()) | {label}


def _expand(pattern: str, groups: Mapping[str, Any]) -> list[str]:
    choice = _CHOICE.search(pattern)
    if choice is None:
        return [pattern]
    options = groups[choice[1][1:]] if choice[1].startswith("@") else choice[1]
    rests = _expand(pattern[choice.end() :], groups)
    return [
        pattern[: choice.start()] + option.strip() + rest for option in options.split("|") for rest in rests
    ]
