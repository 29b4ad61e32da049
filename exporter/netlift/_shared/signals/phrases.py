"""Turns the phrases found in a message into signals, minding negation, wishes and questions."""

from collections.abc import Sequence
from functools import cache

from netlift._shared.signals.dictionary import Dictionary, Match
from netlift._shared.signals.prose import Clause

# What the model reads in place of blanked words.
ANSWER, HARMLESS = "<answer>", "<harmless>"

_APPROVAL = frozenset({"confirm", "praise"})
_VERDICTS = _APPROVAL | {"complaint"}
_NEUTRAL = frozenset({"neutral"})
_CONTENT = _APPROVAL | _NEUTRAL
TEAM_PHRASE = "team phrase"
_NEGATION_REACH = 3
_EARLY_CLAUSES = 2
_ANSWER_END = 200


def built_in_signals(
    clauses: Sequence[Clause], previous: str | None, dictionary: Dictionary
) -> tuple[dict[str, str], set[str], list[Clause]]:
    """Each label of a built-in phrase with its reason, those that come early, and the clauses for the model.

    There, a harmless phrase ("no problem", "if it fails") is blanked, lest its words count after all.
    """
    found: dict[str, str] = {}
    early: set[str] = set()
    blanked = []
    for position, clause in enumerate(clauses):
        matches = dictionary.find(clause.words)
        words = list(clause.words) if matches else []
        for match in matches:
            labels = _in_context(match, clause, dictionary)
            if "refusal" in labels and _only_answers(clauses, position, previous, dictionary):
                words[match.start] = ANSWER
                continue
            if "summons" in labels:
                if sum(len(one.words) for one in clauses) > match.end - match.start + 1 or (
                    previous and ends_in_question(previous)
                ):
                    continue
                labels = frozenset({"complaint"})
            if labels <= _NEUTRAL:
                words[match.start : match.end] = [HARMLESS] * (match.end - match.start)
                continue
            negated = "negated " if "complaint" in labels and not _APPROVAL.isdisjoint(match.labels) else ""
            if not negated and not _APPROVAL.isdisjoint(labels):
                # "No more errors" and "不错" are good news in the words of bad news.
                words[match.start : match.end] = [
                    HARMLESS if word in dictionary.grim else word for word in words[match.start : match.end]
                ]
            for signal in _signals(labels):
                if signal not in found:
                    found[signal] = f"{negated}phrase {quoted(clause.words[match.start : match.end])}"
        blanked.append(Clause(tuple(words), clause.asks) if matches else clause)
        if position < _EARLY_CLAUSES:
            early.update(found)
    return found, early, blanked


@cache
def _signals(labels: frozenset[str]) -> list[str]:
    return ["correction" if label == "refusal" else label for label in labels - _NEUTRAL]


def team_signals(clauses: Sequence[Clause], dictionary: Dictionary) -> dict[str, str]:
    return {
        signal: f"{TEAM_PHRASE} {quoted(words)}"
        for signal, words, before in dictionary.find_own(clauses)
        if dictionary.negators.isdisjoint(before[-_NEGATION_REACH:])
    }


def quoted(words: Sequence[str]) -> str:
    spaced = " ".join(words)
    is_han = not spaced.isascii() and all(len(word) == 1 and not word.isascii() for word in words)
    return '"' + ("".join(words) if is_han else spaced) + '"'


def asks(clause: Clause, dictionary: Dictionary) -> bool:
    return clause.asks or clause.words[0] in dictionary.question_openers


def ends_in_question(answer: str) -> bool:
    end = answer[-_ANSWER_END:]
    return "?" in end or "？" in end


def _in_context(match: Match, clause: Clause, dictionary: Dictionary) -> frozenset[str]:
    labels = match.labels
    if "accept" in labels:
        return frozenset() if _withholds(match, clause, dictionary) else labels
    if labels.isdisjoint(_VERDICTS):
        return labels
    if clause.words[match.start] in ("thanks", "thank"):
        # Thanks stand outside the sentence that they are tacked on to.
        return labels
    before = clause.words[: match.start]
    # The first word is spared where it is only a filler: "so it works".
    if not dictionary.conditions.isdisjoint(
        before[1:] if before and before[0] in dictionary.fillers else before
    ):
        return labels - _VERDICTS
    approves = not labels.isdisjoint(_APPROVAL)
    if approves and asks(clause, dictionary):
        return labels - _APPROVAL
    near = before[-_NEGATION_REACH:]
    # An opening "no" is an exclamation without its comma: "no it still fails".
    if before[:1] == ("no",) and len(before) == 1 and not approves:
        return labels
    if not dictionary.negators.isdisjoint(near):
        return frozenset({"complaint"}) if approves else labels - _VERDICTS
    return labels


def _withholds(match: Match, clause: Clause, dictionary: Dictionary) -> bool:
    """Whether the words of an acceptance are denied or only asked about. "Can you push?" is a request."""
    before = clause.words[: match.start]
    return (
        clause.words[0] in dictionary.question_openers
        or (clause.asks and clause.words[match.end - 1].endswith("ed"))
        or not dictionary.negators.isdisjoint(before[-_NEGATION_REACH:])
    )


def _only_answers(
    clauses: Sequence[Clause], position: int, previous: str | None, dictionary: Dictionary
) -> bool:
    """Whether the "no" of a clause objects to nothing."""
    if position >= 2:
        # Further in, it answers the user's own question or one item of a list.
        return True
    for clause in clauses[position + 1 : position + 2]:
        # "No, that's fine"
        if any(
            match.end == len(clause.words) and match.start == 0 and match.labels <= _CONTENT
            for match in dictionary.find(clause.words)
        ):
            return True
    if previous is None:
        # With the agent's words unknown, only a bare "no" is taken for an answer.
        return sum(len(clause.words) for clause in clauses) <= 2
    return ends_in_question(previous)
