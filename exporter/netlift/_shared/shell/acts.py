"""What a command line does with the work: ships it, undoes it or checks it."""

import re

from netlift._shared.shell.commands import Step, deciding_steps
from netlift._shared.shell.results import edges
from netlift._shared.shell.roles import UTILITIES, is_check, subcommand

SHIP, REVERT, CHECK = "ship", "revert", "check"
FAILING = "failing"
"""Beside a check that reports findings, whatever the command's exit code."""
ACTS = frozenset({SHIP, REVERT, CHECK, FAILING})

_FAILS = re.compile(r"\b(?:[1-9]\d{0,5} (?:fail|error|problem)|FAIL(?:ED|URE)?\b|error(?: TS|\[E))")
_PASSES = re.compile(r"\b(?:pass(?:ed|ing)?|PASS|ok|OK|[Ss]uccess(?:ful(?:ly)?)?|0 (?:issues|errors))\b")
_REQUESTS = {"gh": "pr", "glab": "mr"}
_REHEARSALS = frozenset({"--dry-run", "--help", "-h", "--abort"})


def acts_of(found: list[Step], output: str = "") -> tuple[str, ...]:
    """A step that may fail unseen, as in `git commit || true`, tells nothing."""
    acts: set[str] = set()
    for place, step in enumerate(found, 1):
        excused = place < len(found) and found[place].joined_by == "||"
        if step.program not in UTILITIES and not excused and (act := _act(step)):
            acts.update(_reported(output) if act == CHECK and step not in deciding_steps(found) else (act,))
    return tuple(sorted(acts)) if acts else ()


def _reported(output: str) -> tuple[str, ...]:
    """What a check says of itself where its exit code is lost, as in `pytest | tail`."""
    if _FAILS.search(shown := edges(output)):
        return CHECK, FAILING
    return (CHECK,) if _PASSES.search(shown) else ()


def _act(step: Step) -> str | None:
    words = step.arguments
    if not _REHEARSALS.isdisjoint(words):
        return None
    if step.program in ("git", "hg", "jj"):
        verb = subcommand(step)
        if verb in ("commit", "push"):
            return None if "--delete" in words else SHIP
        discards = {"reset": "--hard" in words, "checkout": "--" in words, "restore": "--staged" not in words}
        return REVERT if verb == "revert" or discards.get(verb) else None
    if words[:1] == (_REQUESTS.get(step.program),) and words[1:2] in (("create",), ("merge",)):
        return SHIP
    return CHECK if is_check(step) else None
