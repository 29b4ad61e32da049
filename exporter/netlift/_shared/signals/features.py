"""What the trained model sees of a message. Any change here needs `make classifier`."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from netlift._shared.signals import phrases
from netlift._shared.signals.dictionary import Dictionary, Hint
from netlift._shared.signals.prose import Clause, Prose, words_in

_STEM = 5
_UNQUOTED = {phrases.ANSWER, phrases.HARMLESS, "_", "the", "a", "an", "is", "are"}
_ENDINGS = ("ed", "ing", "er", "ly")
_LAST_LETTERS = frozenset(ending[-1] for ending in _ENDINGS)
_GRIEVANCES = {
    f"stated:{hint}"
    for hint in (
        "fault",
        "symptom",
        "distaste",
        "excess",
        "persists",
        "contrast",
        "denial",
        "norm",
        "observes",
    )
}
_OPENING = 8
_MARKS = re.compile(r"\?\?|!!|\.\.\.|\[Image|://|#(?=\d)|@")
_OFFER_TO_SHIP = re.compile(r"(?:commit|push|merge|deploy| pr\b|pull request|提交|推送)[^.?？。]{0,60}[?？]")
_ANSWER_READ = 500
_ANSWER_END = 300
_ANSWER_KINDS = {
    "done": (
        "fixed",
        "done",
        "updated",
        "added",
        "changed",
        "should now",
        " now ",
        "✅",
        "完成",
        "已",
        "pronto",
    ),
    "offers": (
        "want me",
        "shall i",
        "should i",
        "would you like",
        "which ",
        "option",
        "要我",
        "需要",
        "quer ",
    ),
    "invites_test": ("try ", "refresh", "restart", "reload", "let me know", "试", "試", "teste"),
    "wraps_up": ("next", "anything else", "complete", "all set", "ready"),
    "explains": ("the issue", "the problem", "root cause", "because", "should ", "问题", "問題"),
    "routine": ("commit", "pushed", "merged", "/pull/"),
    "asks_for_work": (
        "pick up",
        "next?",
        "next up",
        "move on",
        "start on",
        "like to do",
        "work on",
        "tackle",
    ),
    "shipped": ("merged", "pushed", "is live", "deployed", "released"),
}
_ANSWER_MARKS = [(mark, f"answer:{kind}") for kind, marks in _ANSWER_KINDS.items() for mark in marks]
_NUMBER = re.compile(r"#\d+")


class _Scale:
    """A cue for each bound that a count exceeds."""

    def __init__(self, name: str, *bounds: int) -> None:
        self._bounds, self._cues = bounds, [f"{name}:{bound}" for bound in bounds]

    def passed(self, count: int) -> list[str]:
        return self._cues[: bisect_left(self._bounds, count)]


_LENGTH = _Scale("typed", 40, 80, 160, 320, 640, 1500)
_VARIETY = _Scale("longer", 2, 5, 10, 20)
_GRIEVANCE_COUNT = _Scale("grievances", 0, 1, 2, 3)


class Features(NamedTuple):
    words: set[str]
    """Words, their stems and their pairs."""
    opening: set[str]
    """The first few words, where a verdict usually stands."""
    cues: set[str]
    """Everything that holds across wordings and languages."""
    evidence: Callable[[], dict[tuple[str, ...], str]] = dict
    """Gives the words that a reason may quote, each with the feature that carries its weight."""

    def groups(self) -> dict[str, tuple[set[str], float]]:
        """Each group's features and their value, which falls so that long texts do not weigh more."""
        return {
            "words": (self.words, 3 * (len(self.words) + 4) ** -0.5),
            "opening": (self.opening, 3 * (len(self.opening) + 4) ** -0.5),
            "cues": (self.cues, 1.0),
        }


def features_of(
    prose: Prose,
    clauses: Sequence[Clause],
    signals: Iterable[str],
    previous: str | None,
    dictionary: Dictionary,
) -> Features:
    """`clauses` are those of `prose` in standard spelling, and `signals` those of the phrases."""
    in_order = words_in(clauses)
    distinct = set(in_order)
    stems = {word[:_STEM] for word in distinct if len(word) >= _STEM}
    words = {f"{stem}~" for stem in stems}
    words |= distinct
    cues = {f"phrase:{signal}" for signal in signals}
    hints: list[list[Hint]] = []
    asking: list[bool] = []
    for clause in clauses:
        hints.append(dictionary.hints(clause.words))
        asking.append(phrases.asks(clause, dictionary))
    _add_pairs(words, clauses)
    _add_hints(words, cues, hints, asking)
    if clauses:
        words.add(f"^^ {clauses[0].words[0]}")
        cues.add(f"ends_asking:{clauses[-1].asks}")
    if clauses and all(asking):
        cues.add(f"only_asks:{len(distinct) > 10}")
    grievances = _GRIEVANCE_COUNT.passed(len(cues & _GRIEVANCES))
    cues.update(grievances, _LENGTH.passed(len(prose.typed)), _VARIETY.passed(len(distinct)))
    for mark in _MARKS.findall(prose.typed):
        cues.add(f"mark:{mark}")
    if prose.command:
        cues.add("has:command")
    if prose.has_code:
        cues.add("has:code")
    if previous:
        _add_answer(cues, previous, prose, stems)
    return Features(words, set(in_order[:_OPENING]), cues, partial(_evidence, distinct, clauses, hints))


def _add_pairs(words: set[str], clauses: Sequence[Clause]) -> None:
    for clause in clauses:
        before = clause.words[0]
        words.add(f"^ {before}")
        for word in clause.words[1:]:
            words.add(f"{before} {word}")
            # Endings stand in for grammar: "not ~ed" and "is ~ing" describe, whatever the verb.
            if word[-1] in _LAST_LETTERS and word.endswith(_ENDINGS):
                words.add(f"{before} ~{word[-2:]}")
            before = word


def _add_hints(words: set[str], cues: set[str], hints: list[list[Hint]], asking: list[bool]) -> None:
    """`hints` and `asking` are by clause."""
    approved = False
    for position, found in enumerate(hints):
        asks, earlier = asking[position], None
        for start, _, kind in found:
            cues |= _hint_cues(kind, asks, not position, not start)
            if earlier is not None:
                words.add(f"{earlier}+{kind}")
            if approved and kind == "contrast":
                cues.add("approves:but")
            earlier = kind
        approved = "any:approves" in cues


def _evidence(
    distinct: set[str], clauses: Sequence[Clause], hints: list[list[Hint]]
) -> dict[tuple[str, ...], str]:
    words = distinct - _UNQUOTED
    quotable: dict[tuple[str, ...], str] = dict(zip(zip(words), words, strict=True))
    for clause, found in zip(clauses, hints, strict=True):
        for start, end, kind in found:
            quotable[clause.words[start:end]] = f"any:{kind}"
    return quotable


@cache
def _hint_cues(kind: str, asks: bool, in_first_clause: bool, opens: bool) -> frozenset[str]:
    places = ["any", "asked" if asks else "stated"]
    if in_first_clause:
        places.append("begins")
    if opens:
        places.append("first" if in_first_clause else "opens")
    return frozenset(f"{place}:{kind}" for place in places)


def _add_answer(cues: set[str], previous: str, prose: Prose, stems: set[str]) -> None:
    """Of the answer's own words only these few count, or an agent's style would move its users' signals."""
    answer = previous[-_ANSWER_READ:].lower()
    end = answer[-_ANSWER_END:]
    asks = phrases.ends_in_question(previous)
    # A message that takes up the answer's words stays with its task, and one with many others leaves it.
    cues.update(_overlap_cues(sum(map(answer.__contains__, stems)), len(stems)))
    cues.add(f"answer_asks:{asks}")
    cues.update([cue for mark, cue in _ANSWER_MARKS if mark in end])
    if "mark:#" in cues:
        cues.add(f"numbers_known:{all(number in answer for number in _NUMBER.findall(prose.typed))}")
    if asks and _OFFER_TO_SHIP.search(end) and not cues & {"any:denial", "any:forbids"}:
        cues.add(f"offer_to_ship:{'first:assents' in cues}")


@lru_cache(maxsize=1024)
def _overlap_cues(shared: int, stems: int) -> tuple[str, ...]:
    return (
        *[f"shared:{bound}" for bound in (0, 1, 3) if shared > bound],
        *[f"shared_part:{bound}" for bound in (0.15, 0.3, 0.5) if shared > bound * stems],
        *[f"unshared:{bound}" for bound in (0, 1, 3, 7) if stems - shared > bound],
    )
