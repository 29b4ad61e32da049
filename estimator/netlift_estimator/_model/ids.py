"""Ids that stand for nobody, or for many."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import TypeVar

H = TypeVar("H", bound=Hashable)

FEWEST_OTHERS = 30
"""Among fewer, as in a small team, one may well have most of the traffic."""
IMPLAUSIBLE_SHARE = 0.1
TIMES_BUSY = 20
FEWEST_SHARED_SESSIONS = 200
"""Of a user id."""

_OWNER = r"(?:user|session|conversation|thread|customer)"
_OBJECT = r"\[?object \w{1,20}"
_NOTHING = (
    r"undefined|null|none|nil|nan|#?n/?a|\\n|(?<![a-z])-1|unknown|unset|not[ _-]?set|default|redacted"
    rf"|anon|anonymous|guest|(?=(?:-?0){{16}})[0-]+|f{{8}}(?:-f{{4}}){{3}}-f{{12}}|{_OBJECT}"
)
_WORDS = rf"(?:{_OWNER}[ _:-]?)?(?:{_NOTHING})(?:[ _-]?{_OWNER})?|{_OWNER}[ ._-]?id|user|string|true|false"
_PLACEHOLDER = re.compile(rf"""[\s"'<(\[{{$]*+(?:{_WORDS}|[?*–—-]+)[\s"'>)\]}}]*+""", re.IGNORECASE)
_LONGEST_PLACEHOLDER = 60
_FEWEST_ELSEWHERE = 15
"""Sessions expected in the other arms. Chance leaves a tenth of so many there less than once in 100,000."""


def is_placeholder(id: str | None) -> bool:
    """What a program writes for an id that it lacks, such as undefined, user-None or ${userId}."""
    return id is not None and len(id) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(id) is not None


def shown(id: str) -> str:
    return repr(id if len(id) <= _LONGEST_PLACEHOLDER else f"{id[:_LONGEST_PLACEHOLDER]}...")


def outsized(traffic: Mapping[H, int], fewest: int = FEWEST_SHARED_SESSIONS) -> list[H]:
    """The ids with a tenth of all traffic, and twenty times what nine ids in ten stay within."""
    if len(traffic) <= FEWEST_OTHERS:
        return []
    amounts = sorted(traffic.values())
    least = max(fewest, IMPLAUSIBLE_SHARE * sum(amounts), TIMES_BUSY * amounts[len(amounts) * 9 // 10 - 1])
    return sorted((id for id in traffic if traffic[id] >= least), key=lambda id: (-traffic[id], str(id)))


def is_scheduled(times: Sequence[float]) -> bool:
    """A probe starts its sessions at even intervals. People who share an id do not."""
    gaps = [later - earlier for earlier, later in pairwise(sorted(times))]
    usual = median(gaps) if gaps else 0
    return usual > 0 and sum(abs(gap - usual) <= usual / 10 for gap in gaps) >= 0.9 * len(gaps)


def keeps_to_one_arm(own: Counter[str], others: Counter[str]) -> bool:
    """Whether an id's sessions, counted by arm, look assigned by a hash of that id."""
    if not own or not others:
        return False
    [(arm, count)] = own.most_common(1)
    expected = own.total() * (1 - others[arm] / others.total())
    return expected >= _FEWEST_ELSEWHERE and own.total() - count <= expected / 10
