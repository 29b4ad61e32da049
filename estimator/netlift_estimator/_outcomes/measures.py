"""Columns of the session table that are no metric's own: what metrics divide by, and what checks read."""

from collections.abc import Sequence
from math import fsum

from netlift_estimator._outcomes.assessment import Assessment
from netlift_estimator._outcomes.messages import APPROVING, NEGATIVE
from netlift_estimator._outcomes.tasks import Task

FALSE_ALARMS = 0.13
"""The share of harmless messages that are assumed to be misread as objections."""
FALSE_ALARM_COST = 0.25
"""What that is assumed to take from a task's score, at most."""


def tasks(work: Assessment) -> float | None:
    return work.if_read(len(work.read))


def all_tasks(work: Assessment) -> float:
    """Those that could not be read count too."""
    return len(work.tasks)


def tool_calls(work: Assessment) -> float:
    return len(work.calls)


def commands(work: Assessment) -> float | None:
    return work.if_commands_known(len(work.commands))


def recoveries(work: Assessment) -> float | None:
    return work.if_commands_known(len(work.commands_to_recover))


def steered_tasks(work: Assessment) -> float | None:
    return work.if_read(len(work.turns_to_steer))


def token_tasks(work: Assessment) -> float | None:
    return len(work.task_tokens) or None


def successful_tasks(work: Assessment) -> float | None:
    """As expected of all tasks from those that could be read. Only for a session with a cost."""
    done = None if work.cost is None else work.mean_of(lambda ending: 1 - ending.failed)
    return None if done is None else done * len(work.tasks)


def bash_trigger(work: Assessment) -> float | None:
    return work.if_commands_known(bool(work.commands))


def recovery_trigger(work: Assessment) -> float | None:
    return work.if_commands_known(bool(work.recovered))


def tool_trigger(work: Assessment) -> float | None:
    return bool(work.calls) if work.calls_known else None


def steer_trigger(work: Assessment) -> float | None:
    return work.if_read(bool(work.corrections_held))


def first_task_failed(work: Assessment) -> float | None:
    """Prompt experiments are decided by this and the next two."""
    return work.endings[0].shortfall if work.endings[0] else None


def tasks_failed(work: Assessment) -> float | None:
    return work.mean_of(lambda ending: ending.shortfall)


def worst_task_failed(work: Assessment) -> float | None:
    return max([ending.shortfall for ending in work.outcomes]) if work.outcomes else None


def assumed(work: Assessment) -> float | None:
    """The share of tasks that rest on the assumption about silence outside coding."""
    return work.mean_of(lambda ending: ending.assumed)


def approved(work: Assessment) -> float | None:
    """The share of tasks that drew approval and nothing else."""
    return _mean([bool(seen) and seen <= APPROVING for seen in work.signals])


def objected(work: Assessment) -> float | None:
    return _mean([bool(seen & NEGATIVE) for seen in work.signals])


def shown_done(work: Assessment) -> float | None:
    """What speaks for a task besides a lack of objections: 1 if taken, 1/2 after one, -1 if it broke."""
    tasks = zip(work.outcomes, work.signals, strict=True)
    shown = [ending.taken / (1 + bool(seen & NEGATIVE)) - ending.broke for ending, seen in tasks]
    return _mean(shown)


def blocked(work: Assessment) -> float | None:
    """The share of tasks that a tool's failure ended, by no fault of the model's."""
    return work.mean_of(lambda ending: ending.unblocked is not None)


def misreading(work: Assessment) -> float | None:
    """The score that the session may lose to harmless messages that are misread."""
    return _mean([_at_risk(task) for task in work.read])


def _mean(values: Sequence[float]) -> float | None:
    return fsum(values) / len(values) if values else None


def _at_risk(task: Task) -> float:
    harmless = 0 if task.explicit else [turn.signals for turn in task.turns[1:]].count(frozenset())
    return FALSE_ALARM_COST * (1 - (1 - FALSE_ALARMS) ** harmless)


FOR_CHECKS = (
    first_task_failed,
    tasks_failed,
    worst_task_failed,
    assumed,
    approved,
    objected,
    shown_done,
    misreading,
    blocked,
)
