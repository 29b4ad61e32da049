"""Logistic regressions on hashed features, and the file that holds their weights."""

import hashlib
import math
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from itertools import repeat

from netlift._shared.signals.features import Features

HEADS = ("confirm", "praise", "complaint", "correction", "new_task", "accept", "positive", "negative")
FILE = "weights.bin"

# The file is the intercepts and then a record for each feature: its hash and its weights.
_HEADER = struct.Struct(f"<{len(HEADS)}d")
_RECORD = struct.Struct(f"<I{len(HEADS)}b")
_STEP = 1 / 32
# A feature with no weight of this many steps is not worth its place in the file.
_LEAST = 2
# A feature's weights lie side by side in one integer, so that one addition serves every head.
_LANES = struct.Struct(f"<{len(HEADS)}I")
_MIDDLE = 2**31
_VALUE_STEPS = 1024
_UNIT = _STEP / _VALUE_STEPS
_ZERO = int.from_bytes(_LANES.pack(*[_MIDDLE] * len(HEADS)), "little")
# Where the hashes start, so that a word has a weight of its own in each group. No cue is named like a word.
_SEEDS = {"words": 0, "opening": 1, "cues": 0}


class Model:
    def __init__(self, data: bytes) -> None:
        self.digest = hashlib.sha256(data).hexdigest()[:6]
        self._intercepts = list(zip(HEADS, _HEADER.unpack_from(data), strict=True))
        self._weights = {
            key: int.from_bytes(_LANES.pack(*[_MIDDLE + step for step in steps]), "little") - _ZERO
            for key, *steps in _RECORD.iter_unpack(data[_HEADER.size :])
        }
        # There are only some hundred cues, and none holds a user's words.
        self._of_cue = cache(lambda name: next(self._of([name], "cues")))

    def probabilities(self, features: Features) -> dict[str, float]:
        total = 0
        for group, (names, value) in features.groups().items():
            weights = map(self._of_cue, names) if group == "cues" else self._of(names, group)
            total += round(value * _VALUE_STEPS) * sum(filter(None, weights))
        chances = {}
        for (head, intercept), lane in zip(self._intercepts, _lanes(total), strict=False):
            chances[head] = chance_of(intercept + (lane - _MIDDLE) * _UNIT)
        return chances

    def _of(self, names: Collection[str], group: str) -> Iterator[int | None]:
        return map(self._weights.get, _hashes(names, group))

    def strongest(self, features: Features, head: str) -> list[tuple[str, ...]]:
        """Up to three words or phrases that speak for `head`, strongest first."""
        shift, evidence, ranked = 32 * HEADS.index(head), features.evidence(), []
        for words, weights in zip(evidence, self._of(evidence.values(), "words"), strict=True):
            if weights and (lane := (weights + _ZERO) >> shift & 0xFFFFFFFF) > _MIDDLE:
                ranked.append((lane, words))
        return [words for _, words in sorted(ranked, reverse=True)[:3]]


def chance_of(odds: float) -> float:
    """The logistic function of log-odds, in a form that cannot overflow."""
    return (1 + math.tanh(odds / 2)) / 2


def packed(intercepts: Sequence[float], weights: Mapping[tuple[str, str], Sequence[float]]) -> bytes:
    """The contents of a weights file, from weights by group and name. Sequences are in the order of HEADS."""
    steps = {
        key: [max(-127, min(127, round(weight / _STEP))) for weight in row]
        for (group, name), row in weights.items()
        for key in _hashes([name], group)
    }
    records = (_RECORD.pack(key, *row) for key, row in sorted(steps.items()) if max(map(abs, row)) >= _LEAST)
    # Rounded like the weights, so that a solver's last digits do not change the file and the version.
    return _HEADER.pack(*[round(intercept / _STEP) * _STEP for intercept in intercepts]) + b"".join(records)


@cache
def trained() -> Model:
    return Model(resources.files(__package__).joinpath(FILE).read_bytes())


def _lanes(weights: int) -> tuple[int, ...]:
    return _LANES.unpack((weights + _ZERO).to_bytes(_LANES.size, "little"))


def _hashes(names: Collection[str], group: str) -> Iterable[int]:
    # Encoding them all at once is several times faster. No name holds a line break.
    lines = "\n".join(names).encode("utf-8", "surrogatepass").splitlines()
    return map(zlib.crc32, lines, repeat(_SEEDS[group]))
