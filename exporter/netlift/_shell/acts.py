"""What a command line does with the work: ships it, undoes it or checks it."""

from netlift._shell.commands import Step
from netlift._shell.roles import UTILITIES, is_check, subcommand

SHIP, REVERT, CHECK = "ship", "revert", "check"
ACTS = frozenset({SHIP, REVERT, CHECK})

_REQUESTS = {"gh": "pr", "glab": "mr"}
_REHEARSALS = frozenset({"--dry-run", "--help", "-h", "--abort"})


def acts_of(found: list[Step]) -> tuple[str, ...]:
    return tuple(sorted({act for step in found if step.program not in UTILITIES and (act := _act(step))}))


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
