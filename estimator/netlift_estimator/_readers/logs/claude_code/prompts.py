"""Tells what a person typed from the many other things that are logged in the user's name."""

from enum import Enum, auto

from netlift_estimator._readers.authors import CLAUDE_CODE_OPENINGS, NOTIFICATIONS
from netlift_estimator._readers.lines import Record
from netlift_estimator._readers.logs.fields import blocks_of, texts_of

INTERRUPT = "[Request interrupted by user"


class Kind(Enum):
    TYPED = auto()
    """Came in as the user's input, to which programs can write too."""
    COMMAND = auto()
    """A slash command that may run locally or may prompt the agent."""
    COMMAND_OUTPUT = auto()
    INTERRUPT = auto()
    NOTIFICATION = auto()
    PLAN = auto()
    GENERATED = auto()
    CONTEXT = auto()
    """Goes along with another message, and prompts nothing by itself."""


_OPENINGS = {
    Kind.INTERRUPT: (INTERRUPT,),
    Kind.NOTIFICATION: NOTIFICATIONS,
    Kind.PLAN: ("Implement the following plan:",),
    Kind.COMMAND: ("<command-name>",),
    Kind.COMMAND_OUTPUT: ("<local-command-stdout>", "<local-command-stderr>"),
    Kind.GENERATED: CLAUDE_CODE_OPENINGS,
}
_CONTEXT_TAGS = (
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "user-prompt-submit-hook",
)


def read_prompt(record: Record, content: str | list[Record]) -> tuple[Kind, str]:
    """What kind of message this is, and its text. `record` holds the flags that describe `content`."""
    text = "\n".join(filter(None, map(_without_context, texts_of(content))))
    for kind, openings in _OPENINGS.items():
        if text.startswith(openings):
            return kind, _command_line(text) if kind is Kind.COMMAND else text
    if _flagged_as_generated(record):
        return Kind.GENERATED, text
    if record.get("isMeta"):
        return Kind.CONTEXT, text
    # Commands that expand to a prompt are logged with their tags in this order.
    if text.startswith("<command-message>"):
        return Kind.TYPED, _command_line(text)
    attached = any(block.get("type") in ("image", "document") for block in blocks_of(content))
    return Kind.TYPED if text or attached else Kind.CONTEXT, text


def tag_text(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _flagged_as_generated(record: Record) -> bool:
    origin = record.get("origin")
    return bool(
        record.get("isCompactSummary")
        or record.get("promptSource") == "system"
        or record.get("commandMode", "prompt") != "prompt"
        or (isinstance(origin, dict) and origin.get("kind", "human") != "human")
    )


def _command_line(text: str) -> str:
    return f"{tag_text(text, 'command-name')} {tag_text(text, 'command-args')}".strip()


def _without_context(text: str) -> str:
    text = text.strip()
    for tag in _CONTEXT_TAGS:
        if text.startswith(f"<{tag}>"):
            text = text.partition(f"</{tag}>")[2].lstrip()
    return text
