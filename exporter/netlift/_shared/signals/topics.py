"""Sorts a message into one of a few topics, so that routing by its words can be adjusted for."""

import tomllib
from functools import cache
from importlib import resources
from itertools import chain, zip_longest
from zlib import crc32

from netlift._shared.signals.prose import words_of
from netlift._shared.signals.task_types import stems_of

TOPICS = 64

_NO_WORDS = 0
_SHORTEST_TELLING = 5


def topic_of(stems: tuple[str, ...]) -> int:
    """The first listed topic that the message names, as people state their subject before its details.

    Any other message is hashed into the numbers that remain, by its first long word. Thousands of words share
    each of those.
    """
    listed, unlisted = _topics()
    for stem, following in zip_longest(stems, stems[1:]):
        if stem in listed and (topic := listed[stem].get((following,)) or listed[stem].get(())):
            return topic
    words = (stem for stem in stems if stem[0].isalpha())
    if (first := next(words, None)) is None:
        return _NO_WORDS
    telling = next((word for word in chain([first], words) if len(word) >= _SHORTEST_TELLING), first)
    return unlisted[crc32(telling.encode(errors="replace")) % len(unlisted)]


@cache
def _topics() -> tuple[dict[str, dict[tuple[str | None, ...], int]], range]:
    """The listed ones by a phrase's first stem and the rest of it, and the numbers that remain."""
    source = resources.files(__package__).joinpath("topics.toml").read_text(encoding="utf-8")
    lists = tomllib.loads(source).values()
    listed: dict[str, dict[tuple[str | None, ...], int]] = {}
    for topic, phrases in enumerate(lists, _NO_WORDS + 1):
        for stems in filter(None, (stems_of(words_of(phrase)) for phrase in phrases.split(","))):
            listed.setdefault(stems[0], {})[stems[1:]] = topic
    return listed, range(len(lists) + 1, TOPICS)
