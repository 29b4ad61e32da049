"""What the trained model sees of a message. Any change here needs `make classifier`."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from netlift._shared.signals import phrases
from netlift._shared.signals.dictionary import Dictionary
from netlift._shared.signals.prose import Clause, Prose

_STEM = 5
_UNQUOTED = {phrases.ANSWER, phrases.HARMLESS, "_", "the", "a", "an", "is", "are"}
_ENDINGS = ("ed", "ing", "er", "ly")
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
_LENGTHS = [(bound, f"typed:{bound}") for bound in (40, 80, 160, 320, 640, 1500)]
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


class Features(NamedTuple):
    words: set[str]
    """Words, their stems and their pairs."""
    opening: set[str]
    """The first few words, where a verdict usually stands."""
    cues: set[str]
    """Everything that holds across wordings and languages."""
    evidence: dict[tuple[str, ...], str]
    """The words that a reason may quote, each with the feature that carries its weight."""

    def groups(self) -> dict[str, tuple[set[str], float]]:
        """Each group's features and their value, which falls so that long texts do not weigh more."""
        bags = {"words": self.words, "opening": self.opening}
        return {
            **{group: (names, 3 * (len(names) + 4) ** -0.5) for group, names in bags.items()},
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
    words: set[str] = set()
    cues = {f"phrase:{signal}" for signal in signals}
    evidence: dict[tuple[str, ...], str] = {}
    approved, only_asks = False, True
    for position, clause in enumerate(clauses):
        words.update(clause.words, map(" ".join, pairwise(("^", *clause.words))))
        words.update([word[:_STEM] + "~" for word in clause.words if len(word) >= _STEM])
        # Endings stand in for grammar: "not ~ed" and "is ~ing" describe, whatever the verb.
        words.update(
            [f"{first} ~{word[-2:]}" for first, word in pairwise(clause.words) if word.endswith(_ENDINGS)]
        )
        mood = "asked" if phrases.asks(clause, dictionary) else "stated"
        only_asks = only_asks and mood == "asked"
        if not (hints := dictionary.hints(clause.words)):
            continue
        evidence.update({clause.words[start:end]: f"any:{hint}" for start, end, hint in hints})
        kinds = {hint for _, _, hint in hints}
        cues.update([f"{mood}:{kind}" for kind in kinds], [f"any:{kind}" for kind in kinds])
        cues.update([f"{'opens' if position else 'first'}:{hint}" for start, _, hint in hints if start == 0])
        words.update([f"{first}+{second}" for (_, _, first), (_, _, second) in pairwise(hints)])
        if not position:
            cues.update([f"begins:{kind}" for kind in kinds])
        if approved and "contrast" in kinds:
            cues.add("approves:but")
        approved = approved or "approves" in kinds
    if clauses:
        words.add(f"^^ {clauses[0].words[0]}")
        cues.add(f"ends_asking:{clauses[-1].asks}")
    in_order = [word for clause in clauses for word in clause.words]
    distinct = set(in_order)
    if clauses and only_asks:
        cues.add(f"only_asks:{len(distinct) > 10}")
    cues.update([cue for bound, cue in _LENGTHS if len(prose.typed) > bound])
    cues.update([f"mark:{mark}" for mark in _MARKS.findall(prose.typed)])
    if prose.command:
        cues.add("has:command")
    cues.update(f"longer:{bound}" for bound in (2, 5, 10, 20) if len(distinct) > bound)
    grievances = len(cues & _GRIEVANCES)
    cues.update(f"grievances:{bound}" for bound in range(min(grievances, 4)))
    if prose.has_code:
        cues.add("has:code")
    if previous:
        # Of the answer's own words only these few count, or an agent's style would move its users' signals.
        answer = previous[-_ANSWER_READ:].lower()
        end = answer[-_ANSWER_END:]
        cues.update(_overlap(distinct, answer))
        cues.add(f"answer_asks:{phrases.ends_in_question(previous)}")
        cues.update([cue for mark, cue in _ANSWER_MARKS if mark in end])
        if "mark:#" in cues:
            cues.add(f"numbers_known:{all(number in answer for number in _NUMBER.findall(prose.typed))}")
        if (
            "answer_asks:True" in cues
            and _OFFER_TO_SHIP.search(end)
            and not cues & {"any:denial", "any:forbids"}
        ):
            cues.add(f"offer_to_ship:{'first:assents' in cues}")
    quotable = {(word,): word for word in distinct - _UNQUOTED}
    return Features(words, set(in_order[:_OPENING]), cues, quotable | evidence)


def _overlap(words: set[str], answer: str) -> tuple[str, ...]:
    """A message that takes up the answer's words stays with its task, and one with many others leaves it."""
    stems = {word[:_STEM] for word in words if len(word) >= _STEM}
    shared = sum(map(answer.__contains__, stems))
    return _overlap_cues(shared, len(stems))


@lru_cache(maxsize=1024)
def _overlap_cues(shared: int, stems: int) -> tuple[str, ...]:
    return (
        *[f"shared:{bound}" for bound in (0, 1, 3) if shared > bound],
        *[f"shared_part:{bound}" for bound in (0.15, 0.3, 0.5) if shared > bound * stems],
        *[f"unshared:{bound}" for bound in (0, 1, 3, 7) if stems - shared > bound],
    )
