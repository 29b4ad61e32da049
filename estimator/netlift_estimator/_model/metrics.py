"""Every metric, defined once: estimates, gauges, panels and tables all follow this list."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["effect", "level", "conditional", "share"]

SWITCHED = "switched"
"""The one outcome that is read from the assignment, as it differs from component to component."""


@dataclass(frozen=True, slots=True)
class Metric:
    """How a figure follows from the outcome columns of the session table.

    effect       the arm's expected `outcome` minus the average of all compared arms
    level        the arm's expected `outcome`
    conditional  level(`outcome`) / level(`per`), where `per` is 1 if the session had the trigger
    share        sum(`outcome`) / sum(`per`), or the mean, over the arm's own sessions; always descriptive
    """

    name: str
    title: str
    kind: Kind
    outcome: str
    description: str
    per: str | None = None
    minus: str | None = None
    """A column to subtract from `outcome`."""
    unit: Literal["ratio", "count"] = "ratio"
    """A count is never shown in per cent or points."""
    least: float | None = None
    """The lowest value that a count can take."""
    centred: bool = False
    """A share that is given minus the equal-weight average of the arms."""

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.outcome, self.per, self.minus) if name]


NET_IMPROVEMENT = Metric(
    "net_improvement",
    "Net improvement",
    "effect",
    "score",
    "Expected session score under this arm minus the average of all compared arms.",
)
TASK_COMPLETION = Metric(
    "task_completion",
    "Task completion",
    "level",
    "completion",
    "Expected share of a session's tasks that got done, cleanly or after rework.",
)
BASH_RELIABILITY = Metric(
    "bash_reliability",
    "Bash reliability",
    "conditional",
    "bash_success",
    "Share of commands that did not fail by the model's fault, in sessions that ran any.",
    per="bash_trigger",
)
BASH_RECOVERY = Metric(
    "bash_recovery",
    "Bash recovery",
    "conditional",
    "recovery_success",
    "Share of tasks with a failed command in which that program later succeeded.",
    per="recovery_trigger",
)
TOOL_RELIABILITY = Metric(
    "tool_reliability",
    "Tool reliability",
    "conditional",
    "tool_success",
    "Share of tool calls without an error, in sessions that made any.",
    per="tool_trigger",
)
STEERABILITY = Metric(
    "steerability",
    "Steerability",
    "conditional",
    "steer_success",
    "Share of corrected tasks in which the agent replied and drew no further correction or complaint.",
    per="steer_trigger",
)

HEADLINE_METRICS = (
    NET_IMPROVEMENT,
    TASK_COMPLETION,
    BASH_RELIABILITY,
    BASH_RECOVERY,
    TOOL_RELIABILITY,
    STEERABILITY,
)

OUTCOME_SHARES = tuple(
    Metric(
        f"{name}_share", name.capitalize(), "level", name, f"Expected share of a session's tasks that {how}."
    )
    for name, how in (
        ("clean", "got done with no objection"),
        ("reworked", "got done after an objection"),
        ("failed", "did not get done"),
    )
)

SIGNAL_SHARES = tuple(
    Metric(
        f"{signal}_share",
        signal.capitalize(),
        "share",
        f"{signal}_tasks",
        f"Share of tasks that drew the signal {signal}.",
        per="tasks",
    )
    for signal in ("confirm", "praise", "accept", "complaint", "correction")
)

TROUBLE_SHARES = (
    Metric(
        "abandoned_share",
        "Abandoned",
        "share",
        "abandoned_tasks",
        "Share of tasks left at a turn that gave no answer or drew an objection.",
        per="tasks",
    ),
    Metric(
        "loop_share",
        "Loops",
        "share",
        "loop_tasks",
        "Share of tasks in which the same call failed three times.",
        per="all_tasks",
    ),
    Metric(
        "unknown_tool_share",
        "Unknown tools",
        "share",
        "tool_unknown_calls",
        "Share of tool calls that named a tool which does not exist.",
        per="tool_calls",
    ),
)


def _companions(rate: Metric, trigger: str, occasion: str) -> tuple[Metric, Metric]:
    return (
        Metric(
            f"{rate.name}_trigger",
            f"{rate.title}: trigger rate",
            "level",
            trigger,
            f"Share of sessions with {occasion}.",
        ),
        Metric(
            f"{rate.name}_unresolved",
            f"{rate.title}: unresolved rate",
            "level",
            trigger,
            f"Share of sessions with {occasion}, each weighted by the part that did not succeed.",
            minus=rate.outcome,
        ),
    )


COMPANIONS = {
    rate.name: _companions(rate, rate.per, occasion)
    for rate, occasion in (
        (BASH_RELIABILITY, "a command"),
        (BASH_RECOVERY, "a failed command"),
        (TOOL_RELIABILITY, "a tool call"),
        (STEERABILITY, "a correction"),
    )
    if rate.per
}
"""By conditional rate, its trigger rate and its unresolved rate. Unlike the rate itself, both are causal."""

FIRST_TASK_SCORE = Metric(
    "first_task_score", "First task", "level", "first_task_score", "Expected score of a session's first task."
)
SILENT_SHARE = Metric(
    "silent_share",
    "Silent",
    "level",
    "silent",
    "Share of a session's tasks that drew no approval, acceptance, objection or feedback.",
)
RAW_NET_SIGNAL = Metric(
    "raw_net_signal",
    "Raw net signal",
    "share",
    "net_signal",
    "Positive minus negative signals per session. It grows with the session's length.",
    unit="count",
)
RAW_NET_SIGNAL_GAP = Metric(
    "raw_net_signal_gap",
    "Signal against average",
    "share",
    "net_signal",
    "Raw net signal minus the average of all arms.",
    unit="count",
    centred=True,
)
EXIT_ZERO_SHARE = Metric(
    "exit_zero_share",
    "Exit 0",
    "share",
    "exit_zero_commands",
    "Share of commands that exited with code 0, whoever's fault the rest were.",
    per="commands",
)
COMMANDS_TO_RECOVER = Metric(
    "commands_to_recover",
    "Commands to recover",
    "share",
    "recovery_commands",
    "Mean commands from a program's failure to its success, where that came.",
    per="recoveries",
    unit="count",
    least=1,
)
TURNS_TO_STEER = Metric(
    "turns_to_steer",
    "Turns to steer",
    "share",
    "steer_turns",
    "Mean turns from a task's first correction to a reply that stood, where that came.",
    per="steered_tasks",
    unit="count",
    least=1,
)
TOKENS_PER_TASK = Metric(
    "tokens_per_task",
    "Tokens per task",
    "conditional",
    "tokens",
    "Input and output tokens per task, in tasks that record them.",
    per="token_tasks",
    unit="count",
    least=0,
)
SWITCHED_SHARE = Metric(
    "switched_share", "Switched", "share", SWITCHED, "Share of sessions that went on under another arm."
)

FURTHER_METRICS = (
    FIRST_TASK_SCORE,
    SILENT_SHARE,
    RAW_NET_SIGNAL,
    RAW_NET_SIGNAL_GAP,
    EXIT_ZERO_SHARE,
    COMMANDS_TO_RECOVER,
    TURNS_TO_STEER,
    TOKENS_PER_TASK,
    SWITCHED_SHARE,
)

DETAILS = {
    metric.name: metric
    for group in (OUTCOME_SHARES, FURTHER_METRICS, *COMPANIONS.values())
    for metric in group
}
"""Metrics that explain the others. They are left out, not refused, where no session records them."""

METRICS = {metric.name: metric for metric in (*HEADLINE_METRICS, *SIGNAL_SHARES, *TROUBLE_SHARES)} | DETAILS
