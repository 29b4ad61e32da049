"""Plain counts of turns and calls, charged to the model that made them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from netlift_estimator._model.results import Activity
from netlift_estimator._model.session import Session
from netlift_estimator._outcomes.sharing import shared

UNKNOWN = "unknown"
_KIND = "kind:"

_Key = tuple[str, str | None, str, str]
"""Agent, model, what is counted and, for a failed call, whose fault it was."""
Work = tuple[tuple[_Key, int], ...]
"""One session's counts."""


def work_of(session: Session) -> Work:
    counts: dict[_Key, int] = defaultdict(int)
    agent = session.agent
    for turn in session.turns:
        counts[agent, turn.model, "turns", ""] += turn.human
        for call in turn.tools:
            counts[agent, call.model, "tool_calls", ""] += 1
            if call.shell:
                counts[agent, call.model, "commands", ""] += 1
                counts[agent, call.model, "exit_zero", ""] += call.exit_code == 0
                if call.status != "ok":
                    counts[agent, call.model, "failed", call.fault or UNKNOWN] += 1
            if call.status != "ok":
                counts[agent, call.model, f"{_KIND}{call.kind or UNKNOWN}", call.fault or UNKNOWN] += 1
    return shared(tuple(map(shared, counts.items())))


def total_work(sessions: Iterable[Work]) -> Work:
    total: Counter[_Key] = Counter()
    for work, times in Counter(sessions).items():
        for key, count in work:
            total[key] += count * times
    return tuple(total.items())


def models_at_work(work: Work) -> set[tuple[str, str]]:
    """Each agent with each model that answered a turn or made a call."""
    return {(agent, model) for (agent, model, _, _), _count in work if model}


def count_activity(work: Work, renames: Mapping[str, Mapping[str, str]] | None = None) -> list[Activity]:
    """`renames` gives, by agent, the name under which to count a model."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    faults: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    kinds: dict[tuple[str, str], dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (agent, model, what, fault), number in work:
        key = agent, (renames or {}).get(agent, {}).get(model, model) if model else UNKNOWN
        if what.startswith(_KIND):
            kinds[key][fault][what.removeprefix(_KIND)] += number
        else:
            (faults if fault else counts)[key][fault or what] += number
    return [
        Activity(
            *key,
            turns=count["turns"],
            tool_calls=count["tool_calls"],
            commands=count["commands"],
            commands_exit_zero=count["exit_zero"],
            failed_commands=dict(sorted(faults[key].items())),
            failed_calls={fault: dict(sorted(each.items())) for fault, each in sorted(kinds[key].items())},
        )
        for key, count in sorted(counts.items())
        if count.total()
    ]
