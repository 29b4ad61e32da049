"""What happens in a conversation, in words that every reader shares. Times are Unix nanoseconds."""

from typing import NamedTuple


class Unlabelled(NamedTuple):
    """A turn's message, from when a reader finds it until it is labelled."""

    text: str
    previous: str | None
    """The agent's last answer, if that is known."""
    by_person: bool = True
    """A program's prompt describes the task, and says nothing of earlier work."""
