"""The plain text that a regular expression cannot match without."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"(?P<repeat>(?:[?*+]|\{[\d,]+\})[?+]?)"
    r"|(?P<group>\((?:\?:)?(?!\?))|(?P<opaque>\(\?(?:<?[=!]|i:))|(?P<unknown>\()|(?P<end>[|)])"
    r"|(?P<special>\[\^?\]?(?:\\.|[^\]\\])*\]|[.^$]|\\(?:x..|u....|[AbBdDnrsStwWZ]))"
    r"|(?P<literal>\\\W|[^\\])|.",
    re.DOTALL,
)


Choices = tuple[str, ...]


class Branch(NamedTuple):
    """One side of a `|`."""

    pattern: str
    clues: tuple[Choices, ...]
    """Every match holds one text of each, the longest first. The empty text, where nothing is certain."""


def branches_of(pattern: str) -> list[Branch]:
    """Raises ValueError for syntax that is not followed here, such as named groups and references."""
    return _branches(_TOKEN.finditer(pattern))


def _branches(tokens: Iterator[re.Match[str]]) -> list[Branch]:
    """Up to the end of the group that the tokens are in."""
    found: list[Branch] = []
    source = ""
    # A character, the clues of a group, or None for what may be anything.
    parts: list[str | Choices | None] = []
    for token in tokens:
        kind, text = token.lastgroup, token[0]
        if kind == "end":
            if text == ")":
                break
            found.append(Branch(source, _clues(parts)))
            source, parts = "", []
            continue
        source += text
        if kind == "literal":
            parts.append(text[-1])
        elif kind == "special":
            parts.append(None)
        elif kind == "repeat":
            parts[-1] = None
        elif kind in ("group", "opaque"):
            inner = _branches(tokens)
            source += "|".join(branch.pattern for branch in inner) + ")"
            parts.append(tuple(clue for one in inner for clue in one.clues[0]) if kind == "group" else None)
        else:
            raise ValueError(f"unsupported syntax at {token.start()} in {token.string!r}")
    return [*found, Branch(source, _clues(parts))]


def _clues(parts: list[str | Choices | None]) -> tuple[Choices, ...]:
    found: list[Choices] = []
    run = ""
    for part in (*parts, None):
        if isinstance(part, str):
            run += part
        else:
            found += [(run,), part or ("",)]
            run = ""
    certain = sorted(filter(all, found), key=lambda choices: -min(map(len, choices)))
    return tuple(certain) or (("",),)
