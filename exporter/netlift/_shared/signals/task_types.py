"""Tells the type of task that a message asks for, from its words."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources

from netlift._shared.signals.prose import Prose, words_of

UNKNOWN = "unknown"

_WORDS_READ = 200
_TYPED_READ = 1000
# A word that only programmers use outvotes a word of another type, which outvotes one that they share.
_SURE, _PLAIN, _SHARED = 5, 3, 2
# Prose has none of these. An order's or a user's id ends in digits, and a subscript is one letter.
_TECHNICAL = re.compile(
    r"(?<![\w\\@.-])(?:"
    r"[A-Za-z]{2,30}(?:_[A-Za-z]{2,30}){1,8}(?![\w@]|\.\w{1,30}@)"  # snake_case
    r"|[a-z]{3,20}(?:[A-Z][a-z]{2,20}){1,8}\b|(?:[A-Z][a-z]{2,20}){3,8}\b"  # camelCase
    r"|[A-Za-z]{2,30}/[\w.-]{1,40}/[A-Za-z]|v\d{1,4}\.\d|--[a-z]{2}|@[A-Za-z.][\w-]{2}"
    r"|[A-Za-z]\w{2,30}\(\)"
    r")"
    r"|\.(?:md|json|html|lock|env|ini|[ch])\b|git(?:hub|lab)\.com/|localhost",
    re.ASCII,
)
# All of it but "localhost" shows one of these, for which `re` can skip ahead. A match runs to the word's end.
_TECHNICAL_SIGN = re.compile(r"[_/@(.A-Z-](?:(?<=[_/@])|(?<=[a-z][A-Z])|(?<=\()\)|(?<=-)-|(?<=\.)[\da-z])\S*")
_FORMULA = re.compile(
    r"\\(?:frac|sum|int|sqrt|math[a-z]{2,3}|times|cdot|circ|in|to|leq?|geq?)\b|\b[a-z]\^[\d{(]"
)


class TaskTypes:
    """The type with the most votes in a message wins, and a team's own types go before the others."""

    def __init__(self, extra: Mapping[str, Sequence[str]]) -> None:
        source = resources.files(__package__).joinpath("task_types.toml").read_text(encoding="utf-8")
        lists = {name: text.replace("\n", ",").split(",") for name, text in tomllib.loads(source).items()}
        voters = [
            ("coding", _SHARED, lists["perhaps_coding"]),
            ("coding", _SURE, lists["coding"]),
            ("work", _PLAIN, lists["work"]),
            ("chat", _PLAIN, lists["chat"]),
            *((name, _SURE, phrases) for name, phrases in extra.items()),
        ]
        self._votes = {
            stems: (name, weight)
            for name, weight, phrases in voters
            for phrase in phrases
            if (stems := stems_of(words_of(phrase)))
        }
        self._lengths: dict[str, set[int]] = {}
        for stems in self._votes:
            self._lengths.setdefault(stems[0], set()).add(len(stems))
        self._general = ["coding", "work", "chat"]
        self._own = [name for name in extra if name not in self._general]
        self._no_votes = dict.fromkeys((*self._own, *self._general), 0)

    def of(self, prose: Prose, stems: tuple[str, ...]) -> str:
        """`stems` are the `opening_stems` of `prose`."""
        found = set()
        for start, lengths in enumerate(map(self._lengths.get, stems)):
            if lengths:
                for length in lengths:
                    found.add(stems[start : start + length])
        votes = self._no_votes.copy()
        for name, weight in map(self._votes.__getitem__, self._votes.keys() & found):
            votes[name] += weight
        typed = prose.typed[:_TYPED_READ]
        technical = bool(prose.command or _is_technical(typed))
        votes["coding"] += _SURE * (prose.has_error + prose.names_source_file + technical)
        # An indented or quoted line counts as code, and may be a formula or a letter.
        votes["coding"] += _SHARED * prose.has_code
        if ("\\" in typed or "^" in typed) and _FORMULA.search(typed):
            votes["chat"] += _SURE
        for names in (self._own, self._general):
            if any(map(votes.__getitem__, names)):
                return max(names, key=votes.__getitem__)
        return UNKNOWN


def _is_technical(typed: str) -> bool:
    searched = 0
    for sign in _TECHNICAL_SIGN.finditer(typed):
        word = max(searched, typed.rfind(" ", searched, sign.start()))
        if _TECHNICAL.search(typed, word, searched := sign.end()):
            return True
    return "localhost" in typed


def opening_stems(prose: Prose) -> tuple[str, ...]:
    return stems_of(prose.words[:_WORDS_READ])


def stems_of(words: Iterable[str]) -> tuple[str, ...]:
    return tuple([word[:-1] if word[-1] == "s" and len(word) > 2 else word for word in words])
