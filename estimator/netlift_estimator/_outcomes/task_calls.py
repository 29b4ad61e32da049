"""The calls of a session's model in one task, as the rates of success count them."""

from netlift_estimator._model.session import ToolCall
from netlift_estimator._outcomes.blindness import Blindness
from netlift_estimator._outcomes.errors import LOOP_FROM, is_error, is_rated, looping, threads, unrecovered


class TaskCalls:
    __slots__ = ("commands", "errors", "finished", "left", "rated")

    def __init__(self, finished: list[ToolCall], blindness: Blindness) -> None:
        self.finished = finished
        if blindness.tools:
            self.rated = [call for call in finished if is_rated(call, blindness.tools)]
        else:
            self.rated = [call for call in finished if call.ending_known]
        """Those that rates count, of which the following are parts."""
        self.commands = [call for call in self.rated if call.shell]
        self.errors = [call for call in self.rated if call.status == "error" and is_error(call)]
        self.left = unrecovered(self.rated) if self.errors else []
        """The errors that were never made good."""

    @property
    def recovered(self) -> bool | None:
        """Whether all shell errors were made good. None without any, or if unknown endings hide it."""
        if not any_command(self.errors):
            return None
        if not any_command(self.left):
            return True
        return False if any_command(unrecovered(self.finished)) else None

    @property
    def loops(self) -> bool:
        most_errors = len(self.errors) + len(self.finished) - len(self.rated)
        return most_errors >= LOOP_FROM and any(map(looping, threads(self.finished)))


def any_command(calls: list[ToolCall]) -> bool:
    return bool(calls and [call for call in calls if call.shell])
