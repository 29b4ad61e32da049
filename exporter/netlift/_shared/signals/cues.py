"""What the rest of a conversation says of a message: how the agent took it, and whether it is new."""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from netlift import attributes
from netlift._shared.patterns import any_of

CONCEDES, REPAIRS, REPEATS = "concedes", "repairs", "repeats"
CUES = frozenset({CONCEDES, REPAIRS, REPEATS})

_OPENING = 300
_END = 500
_REPLIES = {
    CONCEDES: any_of(
        r"you(?:'re| are) (?:\w+ )?(?:right|correct)\b|(?:good|great|nice|fair) (?:catch|point)"
        r"|my (?:mistake|bad|fault|error|oversight|apologies)"
        r"|i (?:missed|forgot|overlooked|misread|misunderstood|broke|introduced|was wrong)"
        r"|i should(?:n't)? have"
        r"|(?:apologi[sz]e|apologies|sorry) (?:for|about) (?:the|my|that|any) "
        r"(?:confus|mistak|oversi|error|misund)"
        r"|你[说說][得的]?[对對]|我(?:漏|忘|搞[错錯]|[误誤][会會解]|的[错錯]|的疏)|抱歉"
        r"|você (?:tem razão|está cert)|erro meu"
    ),
    REPAIRS: any_of(
        r"(?:see|found|identified) (?:the|a|two|both) (?:\w+ )?(?:issue|problem|bug|cause|culprit)"
        r"|the (?:\w+ )?(?:issue|problem|bug|culprit) (?:is|was)\b|root cause|\A\W*(?:fixed|found it)"
        r"|(?:let me|i'll|i will) (?:fix|correct|revert|debug)|i(?:'ve| have)? (?:fixed|corrected|reverted)"
        r"|[问問][题題](?:出在|在[于於]|是|找到)|找到(?:了)?(?:[问問][题題]|原因)"
        r"|根因|根本原因|已修[复復正]|o problema (?:é|era)"
    ),
}
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+")
_COMPARED = 600
_FEWEST_WORDS = 5
_ALIKE = 0.7
# Words of five letters or more, which leaves out most of grammar, or pairs of Chinese characters.
_STEM = re.compile(r"[\u4e00-\u9fff]{2}|(?<![^\W\d_])[^\W\d_]{5,6}")
# In ASCII, the same words come many times quicker from blanking all else and splitting.
_ONLY_WORDS = bytes(byte if chr(byte).isalnum() or chr(byte) == "_" else ord(" ") for byte in range(256))
_ONLY_LETTERS = bytes(byte if chr(byte).isalpha() else ord(" ") for byte in range(256))
_TURNS_KEPT = 3
_STEPS = 20


class Context(NamedTuple):
    cues: frozenset[str] = frozenset()
    continuity: float | None = None
    """How much of the turn's vocabulary the turns before it had, from 0 to 1. None without earlier turns."""

    def attributes(self) -> dict[str, tuple[str, ...] | float]:
        found: dict[str, tuple[str, ...] | float] = {}
        if self.cues:
            found[attributes.CUES] = tuple(sorted(self.cues))
        if self.continuity is not None:
            found[attributes.CONTINUITY] = self.continuity
        return found


class Thread:
    """The words of a conversation's last few turns."""

    def __init__(self) -> None:
        self._asked: set[str] = set()
        self._stems: deque[set[str]] = deque(maxlen=_TURNS_KEPT + 1)
        self._failed = False

    def follow(self, message: str | None, replies: Sequence[str], *, failed: bool = False) -> Context:
        """Takes the next turn. Of what the agent said in it, the first and the last text are read."""
        asked = (message or "")[:_COMPARED].lower()
        said = [abridged(reply).lower().replace("’", "'") for reply in {*replies[:1], *replies[-1:]}]
        cues = {cue for cue, pattern in _REPLIES.items() for one in said if pattern.within(one[:_OPENING])}
        words, before = _words_in(asked), self._asked
        # Short messages recur anyway.
        shared = len(words & before)
        if len(before) >= _FEWEST_WORDS and shared >= _ALIKE * (len(words) + len(before) - shared):
            cues.add(REPEATS)
        if self._failed and words == before:
            # A retry takes the place of the try that failed.
            self._stems.pop()
        self._asked, self._failed = words, failed
        return Context(frozenset(cues), self._continuity(_stems_in(" ".join([asked, *said]))))

    def _continuity(self, stems: set[str]) -> float | None:
        known: set[str] = set().union(*list(self._stems)[-_TURNS_KEPT:])
        self._stems.append(stems)
        if not (known and stems):
            return None
        # A few words say little, so they are drawn towards a third. The steps prevent a fingerprint.
        return round(_STEPS * (len(stems & known) + 1) / (min(len(stems), len(known)) + 3)) / _STEPS


def _words_in(text: str) -> set[str]:
    return set(
        text.encode().translate(_ONLY_WORDS).decode().split() if text.isascii() else _WORD.findall(text)
    )


def _stems_in(text: str) -> set[str]:
    if not text.isascii():
        return set(_STEM.findall(text))
    words = set(text.encode().translate(_ONLY_LETTERS).decode().split())
    return {word[:6] for word in words if len(word) >= 5}


def pieces_of(gist: str) -> list[str]:
    """What `abridged` joined, without the words that it may have cut through."""
    if len(gist) != _OPENING + _END:
        return [gist]
    return [gist[:_OPENING].rpartition(" ")[0], gist[_OPENING:].partition(" ")[2]]


def abridged(reply: str) -> str:
    """All that is read of a reply: its opening, where the agent reacts, and its end."""
    reply = reply.strip()
    return reply if len(reply) <= _OPENING + _END else reply[:_OPENING] + reply[-_END:]
