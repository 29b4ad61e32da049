"""Decides a message's signals: a known phrase fires by itself, and the trained model reads the rest."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from netlift._shared.signals import phrases
from netlift._shared.signals.dictionary import Dictionary
from netlift._shared.signals.features import Features, features_of
from netlift._shared.signals.model import Model
from netlift._shared.signals.phrases import asks
from netlift._shared.signals.prose import Clause, Prose, words_in

__all__ = ["REVISION", "THRESHOLDS", "Reading", "Verdict", "asks", "decide", "read", "settle", "verdict"]

# Raise the number with any change of behaviour in this package: estimates adjust for the version.
REVISION = 4

# Near the best F1 on held-out owners. A second signal of one polarity must be likelier than not.
THRESHOLDS = {
    "negative": 0.4, "positive": 0.4, "new_task": 0.2, "accept": 0.3,
    "complaint": 0.5, "correction": 0.5, "confirm": 0.5, "praise": 0.5,
}  # fmt: skip

_SURE = 0.95
# The most that a suppressed guess keeps.
_SUPPRESSED = 0.1
_SHORT = 3
_PLAIN_WORDS = 8
_OBJECTING_KINDS = """fault symptom distaste excess persists contrast denial forbids norm swap removes
compares before observes doubts repairs"""
_OBJECTING = frozenset(
    {"phrase:complaint", "phrase:correction", "mark:[Image", "mark:??", "has:code"}
    | {f"any:{kind}" for kind in _OBJECTING_KINDS.split()}
)
_DOUBTED = {"confirm": "positive", "praise": "positive", "accept": "accept"}
_ANNOUNCERS = frozenset({"now", "next", "new"})
_POLARITIES = {"negative": ("complaint", "correction"), "positive": ("confirm", "praise")}
_DECLARED_TASK = re.compile(
    r"\W{0,3}(?:(?:new|next|another|different|separate) (?:task|topic)"
    r"|(?:新|下一个)任务|(?:nova|outra) tarefa) ?[:,.：，]",
    re.IGNORECASE,
)
# If such a question is an objection, the agent's reply tells.
_CURIOUS = re.compile(
    r"(?:what was (?:wrong|the (?:problem|issue|bug|cause))|why did you (?:choose|pick|use|put|place|name))"
    r"(?: (?!instead|when|again|and\b)\S{1,40}){0,6}\?",
    re.IGNORECASE,
)
_IMPATIENT = re.compile(r"(?:hello|hi|hey|喂|ol[aá])? ?[?？]{2,20}", re.IGNORECASE)
_ACCEPTING_COMMAND = re.compile(
    r"(?:.*:)?(?:git-|smart-)?(?:(?:commit|push|merge|ship|land|release|deploy|publish)(?:-(?:and|push|pr|it|all))*"
    r"|(?:create|open|merge|submit)-(?:pr|pull-request))"
)


class Reading(NamedTuple):
    clauses: list[Clause]
    certain: dict[str, str]
    """The signals that need no model, with their reasons."""
    features: Features
    unlikely: set[str]
    """The polarities that the form of the message speaks against, whatever a model makes of its words."""

    @property
    def blunt(self) -> bool:
        """A known phrase of objection, stated with little else, means the same after any answer."""
        return (
            len(words_in(self.clauses)) <= _PLAIN_WORDS
            and not all(clause.asks for clause in self.clauses)
            and any(self.certain.get(name, "").startswith("phrase") for name in _POLARITIES["negative"])
        )

    def tempered(self, probabilities: Mapping[str, float]) -> dict[str, float]:
        tempered = dict(probabilities)
        for head in self.unlikely:
            tempered[head] = min(tempered[head], _SUPPRESSED)
        return tempered

    def standing(self, probabilities: Mapping[str, float]) -> list[str]:
        """The certain signals, less approval deep in a long message that the model takes for a chance."""
        if len(self.clauses) <= _SHORT:
            return list(self.certain)
        return [
            signal
            for signal in self.certain
            if (head := _DOUBTED.get(signal)) is None or probabilities[head] >= THRESHOLDS[head]
        ]


class Verdict(NamedTuple):
    reasons: dict[str, str]
    """Each signal that fires, with a short reason for people. Reasons quote the message."""
    probabilities: dict[str, float]
    """Of each signal and of `negative` and `positive`. Empty if the classifier gives none."""


def verdict(prose: Prose, previous: str | None, dictionary: Dictionary, model: Model) -> Verdict:
    reading = read(prose, previous, dictionary)
    probabilities = reading.tempered(model.probabilities(reading.features))
    found = {}
    for signal, head in decide(reading.standing(probabilities), probabilities).items():
        if head is None:
            found[signal] = reading.certain[signal]
        elif strongest := model.strongest(reading.features, head):
            quotes = ", ".join(map(phrases.quoted, strongest))
            found[signal] = f"model: {probabilities[head]:.0%} {head}, from {quotes}"
        else:
            # Without one word that speaks for it, as in an unknown language, a signal would be a guess.
            probabilities[head] = _SUPPRESSED
    own = phrases.team_signals(reading.clauses, dictionary)
    if reading.blunt:
        probabilities["negative"] = max(probabilities["negative"], _SURE)
    if "new_task" in found and _DECLARED_TASK.match(prose.typed):
        probabilities["new_task"] = _SURE
    if own:
        found |= own
        probabilities |= dict.fromkeys(own, _SURE)
    return Verdict(found, settle(probabilities, found))


def read(prose: Prose, previous: str | None, dictionary: Dictionary) -> Reading:
    clauses = dictionary.spelling.clauses_of(prose)
    certain, early, clauses = phrases.built_in_signals(clauses, previous, dictionary)
    if len(clauses) == 2 and clauses[0].words == ("next",):
        certain.setdefault("request", 'phrase "next"')
    if prose.has_error:
        certain.setdefault("complaint", "a pasted error")
    if _IMPATIENT.fullmatch(prose.typed.strip()):
        certain.setdefault("complaint", "question marks with no question")
    if command := prose.command:
        # The words of a command's name are not a sentence: "/release-notes" releases nothing.
        certain.pop("accept", None)
        if _ACCEPTING_COMMAND.fullmatch(command.replace("_", "-")):
            certain["accept"] = f"the command /{command}"
    unlikely = set()
    if sarcasm := certain.pop("sarcasm", None):
        certain = {signal: why for signal, why in certain.items() if signal not in _POLARITIES["positive"]}
        certain.setdefault("complaint", sarcasm)
        unlikely.add("positive")
    # All request, like "Next, fix the failing test", whose grim words judge nothing.
    announced = (
        not certain.keys().isdisjoint(("request", "new_task"))
        and certain.keys().isdisjoint(_POLARITIES["negative"])
        and len(clauses) <= 2
        and any(not _ANNOUNCERS.isdisjoint(clause.words[:3]) for clause in clauses[:2])
    )
    labels = [*certain, *[f"early {label}" for label in early], *["announced"] * announced]
    if (request := certain.pop("request", None)) and announced:
        certain.setdefault("new_task", request)
    features = features_of(prose, clauses, labels, previous, dictionary)
    # A model takes "use the staging database" for a likely correction, since corrections are worded like
    # that. Yet few messages this short object without a word of objection, and each guess lowers a score.
    plain = len(prose.words) <= _PLAIN_WORDS and _OBJECTING.isdisjoint(features.cues)
    if announced or plain or (_CURIOUS.fullmatch(prose.typed.strip()) and not certain):
        unlikely.add("negative")
    return Reading(clauses, certain, features, unlikely)


def decide(certain: Collection[str], probabilities: Mapping[str, float]) -> dict[str, str | None]:
    """Each signal that fires, with the head of the model that fired it, or None if it is certain."""
    found: dict[str, str | None] = dict.fromkeys(certain)
    for polarity, signals in _POLARITIES.items():
        if found.keys().isdisjoint(signals):
            if probabilities[polarity] < THRESHOLDS[polarity]:
                continue
            found[max(signals, key=probabilities.__getitem__)] = polarity
        for signal in signals:
            if probabilities[signal] >= THRESHOLDS[signal]:
                found.setdefault(signal, signal)
    for signal in ("new_task", "accept"):
        if probabilities[signal] >= THRESHOLDS[signal]:
            found.setdefault(signal, signal)
    if "correction" in certain:
        # "No, write it in Go" redoes the work at hand.
        found.pop("new_task", None)
    if "complaint" in found:
        # "It works, but the tests fail" does not confirm the work. Thanks still count.
        found.pop("confirm", None)
    return found


def settle(probabilities: Mapping[str, float], fired: Collection[str]) -> dict[str, float]:
    """Makes the heads agree with the signals that fired, and each polarity with its two signals."""
    settled = dict(probabilities)
    for signal in ("new_task", "accept"):
        if signal in fired:
            settled[signal] = max(settled[signal], THRESHOLDS[signal])
    for polarity, signals in _POLARITIES.items():
        for signal in signals:
            if signal in fired:
                settled[polarity] = max(settled[polarity], settled[signal], THRESHOLDS[polarity])
        for signal in signals:
            # One of the two makes the polarity, so one that fired takes at least half of it.
            least = settled[polarity] / 2 if signal in fired else 0.0
            if not least <= settled[signal] <= settled[polarity]:
                settled[signal] = min(max(settled[signal], least), settled[polarity])
    return settled
