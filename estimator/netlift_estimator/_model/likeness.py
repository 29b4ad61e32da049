"""Whether two names may stand for one model, as a request's and its response's usually do."""

import re
from functools import lru_cache
from typing import NamedTuple

from netlift_estimator._model.model_names import is_known, parse

_DATE_OR_BUILD = re.compile(
    r"[-@_:](?:\d\d-20\d\d|\d{3,}(?:-\d\d)*|\d\d-\d\d|latest|v\d(?::\d)?$)(?![a-z\d])"
)
_SIZE = re.compile(r"\d+(?:[.x]\d+)?b(?![a-z])")
_VERSION = re.compile(r"\d+(?:[._p-]\d(?!\d))?(?:o(?![a-z]))?")
_TIERS = frozenset(
    "nano micro mini lite flash air small medium large plus pro max premier "  # noqa: SIM905
    "haiku sonnet opus scout maverick codex coder oss".split()
)


class _Traits(NamedTuple):
    undated: str
    family: str
    version: str
    size: str
    tiers: frozenset[str]


@lru_cache(maxsize=4096)
def is_public(name: str) -> bool:
    """Whether it is of a known family, and not only a team's name for a deployment or a group."""
    return is_known(_traits(name).undated)


@lru_cache(maxsize=4096)
def are_alike(one: str, other: str) -> bool:
    """They differ at most in host, date, punctuation, order of words or a suffix such as a region."""
    first, second = _traits(one), _traits(other)
    if not (is_public(one) or is_public(other)):
        return first.undated == second.undated
    if first.family not in second.undated and second.family not in first.undated:
        return False
    # Such a name as deepseek-chat leaves the choice to its maker.
    if any(not (each.version or each.size or each.tiers) for each in (first, second)):
        return True
    numbers = (first.version, second.version), (first.size, second.size)
    return first.tiers == second.tiers and all(a == b or not (a and b) for a, b in numbers)


@lru_cache(maxsize=4096)
def _traits(name: str) -> _Traits:
    undated = _DATE_OR_BUILD.sub("", parse(name).base.rpartition("/")[2])
    size, version = _SIZE.search(undated), _VERSION.search(_SIZE.sub("", undated))
    words = re.findall("[a-z]+", undated)
    return _Traits(
        undated,
        words[0] if words else undated,
        re.sub("[._p-]0?", "", version[0]) if version else "",
        size[0] if size else "",
        _TIERS.intersection(words),
    )
