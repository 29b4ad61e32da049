"""What `netlift audit learn` adds to a classifier file: weights on hashed pieces of text, in any language."""

import base64
import math
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from netlift._shared.signals import rules
from netlift._shared.signals.model import chance_of
from netlift._shared.signals.phrases import TEAM_PHRASE
from netlift._shared.signals.prose import Prose
from netlift._shared.signals.rules import Verdict

FORMAT = 1
TROUBLE = "trouble"
"""How much a message speaks for a bad ending of the work before it. One half is neutral."""
HEADS = ("negative", "positive", "new_task", TROUBLE)

_REGRESSIONS = ("boundary", "objection", "rework", "failure")
_WORDS_READ = 120
_PIECES = (2, 3, 4)
_RECORD = struct.Struct("<Ie")
_PARTS = {"negative": ("complaint", "correction"), "positive": ("confirm", "praise")}


class Head(NamedTuple):
    """A logistic regression on a message's pieces, and on what the built-in classifier makes of it."""

    intercept: float
    on_built_in: float
    on_foreign: float
    """Stands in for the built-in classifier in a language that it does not know."""
    weights: Mapping[int, float]

    def chance(self, keys: list[int], built_in: float | None) -> float:
        odds = self.intercept + (self.on_foreign if built_in is None else self.on_built_in * built_in)
        odds += value_of(keys) * sum([self.weights.get(key, 0.0) for key in keys])
        return chance_of(odds)

    def as_table(self) -> dict[str, object]:
        packed = b"".join(_RECORD.pack(*each) for each in sorted(self.weights.items()))
        return self._asdict() | {"weights": base64.b64encode(packed).decode()}


@dataclass(frozen=True, slots=True)
class Learnt:
    heads: Mapping[str, Head]
    languages: tuple[str, ...]
    outcome: Mapping[str, Mapping[str, float]]
    """The regressions that cut and score tasks, which only the estimator uses."""

    def revised(self, verdict: Verdict, keys: list[int], *, foreign: bool) -> Verdict:
        """`foreign`: the message is in a language that only this knows."""
        own = {
            name: head.chance(keys, None if foreign else log_odds(verdict, name))
            for name, head in self.heads.items()
        }
        return with_chances(verdict, own)


def with_chances(verdict: Verdict, own: Mapping[str, float]) -> Verdict:
    """The verdict with these heads' chances in place of its own. A team's phrase still fires."""
    chances = dict(verdict.probabilities)
    replaced = {signal for head in own for signal in _PARTS.get(head, (head,))}
    kept = {
        signal: why
        for signal, why in verdict.reasons.items()
        if signal not in replaced or why.startswith(TEAM_PHRASE)
    }
    for head, chance in own.items():
        for signal in _PARTS.get(head, ()):
            chances[signal] = chance * min(1, chances[signal] / max(chances[head], 1e-6))
        # Spans leave out a chance that rounds to 0, which here would pass for a neutral one.
        chances[head] = max(chance, 0.05) if head == TROUBLE else chance
    for signal, decider in rules.decide((), chances).items():
        if signal in replaced:
            kept.setdefault(signal, f"learnt: {chances[decider or signal]:.0%} {decider}")
    return Verdict(kept, rules.settle(chances, kept))


def log_odds(verdict: Verdict, head: str) -> float:
    bounded = min(max(verdict.probabilities.get(head, 0.5), 0.01), 0.99)
    return math.log(bounded / (1 - bounded))


def keys_of(prose: Prose) -> list[int]:
    """Words and their pairs. Outside ASCII, where words join or change their endings, runs of letters too."""
    words = prose.words[:_WORDS_READ]
    pieces = {*words, *map(" ".join, pairwise(("^", *words)))}
    if not (text := " ".join(words)[: 4 * _WORDS_READ]).isascii():
        pieces.update(["~" + text[at : at + size] for size in _PIECES for at in range(len(text) - size + 1)])
    return sorted({zlib.crc32(each.encode("utf-8", "surrogatepass")) for each in pieces})


def value_of(keys: list[int]) -> float:
    """Of each piece. It falls so that long texts do not weigh more."""
    return 3 / math.sqrt(len(keys) + 4)


def read_learnt(table: object) -> Learnt:
    """Raises ValueError."""
    if isinstance(table, dict) and table.get("format", FORMAT) != FORMAT:
        raise ValueError("[learnt] is of another format. Upgrade netlift.")
    try:
        match table:
            case {"languages": list(languages), "outcome": dict(outcome), **rest}:
                heads: Any = rest.get("heads", {})
                if heads.keys() <= set(HEADS) and all("intercept" in outcome[name] for name in _REGRESSIONS):
                    return Learnt(
                        {name: _head(**each) for name, each in heads.items()},
                        tuple(map(str, languages)),
                        {name: {k: _number(v) for k, v in each.items()} for name, each in outcome.items()},
                    )
    except (TypeError, ValueError, KeyError, AttributeError, struct.error):
        pass
    raise ValueError("[learnt] is damaged. Have `netlift audit learn` write the file again.")


def _head(intercept: float, on_built_in: float, on_foreign: float, weights: str) -> Head:
    records = _RECORD.iter_unpack(base64.b64decode(weights, validate=True))
    numbers = _number(intercept), _number(on_built_in), _number(on_foreign)
    return Head(*numbers, {key: _number(weight) for key, weight in records})


def _number(value: float) -> float:
    if not abs(value) < 1e4:
        raise ValueError
    return float(value)
