"""A session cut into tasks and judged, which is what metrics measure."""

from collections.abc import Callable
from math import fsum

from netlift_estimator._model.session import Session, ToolCall, Turn
from netlift_estimator._outcomes.blindness import SIGHTED, Blindness
from netlift_estimator._outcomes.cost import cost_of
from netlift_estimator._outcomes.errors import (
    commands_to_recover,
    own_calls,
)
from netlift_estimator._outcomes.outcomes import Outcome, outcome_of
from netlift_estimator._outcomes.steering import steering_of
from netlift_estimator._outcomes.task_calls import TaskCalls, any_command
from netlift_estimator._outcomes.tasks import Task, cut_tasks


class Assessment:
    """The work of a whole session. Rates leave out unknown endings, and the tools that `blindness` names."""

    def __init__(self, session: Session, blindness: Blindness = SIGHTED) -> None:
        self.session = session
        self.tasks = cut_tasks(session)
        self.endings = list(map(outcome_of, self.tasks))
        """By task. None where a message could not be read."""
        self.read: list[Task] = []
        """The tasks that could be read."""
        self.outcomes: list[Outcome] = []
        """For each of those, how it ended."""
        self.signals: list[set[str]] = []
        """For each of those, the kinds of signal that it drew."""
        self.corrections_held: list[bool] = []
        self.turns_to_steer: list[int] = []

        self.task_calls: list[TaskCalls] = []
        """By task."""
        self.calls: list[ToolCall] = []
        """All that rates count."""
        self.commands: list[ToolCall] = []
        self.errors: list[ToolCall] = []
        self.recovered: list[bool] = []
        """For each task with a shell error, whether all were made good, unless unknown endings hide it."""
        self.commands_to_recover: list[int] = []
        self.task_tokens: list[int] = []
        """A task with an uncounted answer is left out, or it would look cheap."""

        arm = session.assignments["model"].arm if "model" in session.assignments else None
        for task, ending in zip(self.tasks, self.endings, strict=True):
            if ending:
                self._take_read(task, ending)
            self._take_calls(TaskCalls(own_calls(task, arm), blindness))
            if (tokens := _tokens(task)) is not None:
                self.task_tokens.append(tokens)
        self.calls_known = bool(self.calls) or not any(each.finished for each in self.task_calls)
        self.commands_known = not blindness.total and (
            bool(self.commands) or not any(any_command(each.finished) for each in self.task_calls)
        )
        self.cost = cost_of(session) if [turn for turn in session.turns if turn.requests] else None
        """In dollars, once the session is priced."""

    def mean_of(self, value: Callable[[Outcome], float]) -> float | None:
        """Over the outcomes of the tasks that could be read."""
        return fsum(map(value, self.outcomes)) / len(self.outcomes) if self.outcomes else None

    def if_read(self, value: float) -> float | None:
        return value if self.read else None

    def if_commands_known(self, value: float) -> float | None:
        return value if self.commands_known else None

    def _take_read(self, task: Task, ending: Outcome) -> None:
        self.read.append(task)
        self.outcomes.append(ending)
        self.signals.append(signals_of(task))
        if steering := steering_of(task):
            held, turns = steering
            self.corrections_held.append(held)
            if turns:
                self.turns_to_steer.append(turns)

    def _take_calls(self, calls: TaskCalls) -> None:
        self.task_calls.append(calls)
        self.calls += calls.rated
        self.commands += calls.commands
        if calls.errors:
            self.errors += calls.errors
            self.commands_to_recover += commands_to_recover(calls.commands)
            if (recovered := calls.recovered) is not None:
                self.recovered.append(recovered)


def _tokens(task: Task) -> int | None:
    counts = [turn.tokens for turn in task.turns if turn.tokens]
    return sum(counts) if counts and all(map(_is_counted, task.turns)) else None


def _is_counted(turn: Turn) -> bool:
    if turn.requests and not all(request.usage or request.failed for request in turn.requests):
        return turn.has_bare_total
    return turn.tokens is not None or not turn.answered


def signals_of(task: Task) -> set[str]:
    return {signal for verdict in task.explicit or task.mined for signal in verdict.signals}
