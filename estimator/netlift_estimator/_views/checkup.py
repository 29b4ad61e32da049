"""What an agent's traces hold, what they lack, and the setting that cures each gap."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from textwrap import wrap

from rich.console import Console
from rich.text import Text

from netlift_estimator._model.session import Gap
from netlift_estimator._readers.traces import hand_made
from netlift_estimator._readers.traces.frameworks import vercel
from netlift_estimator._readers.traces.registry import CURES
from netlift_estimator._views.console import printable
from netlift_estimator._views.documents import Document

RANDOMISATION = "randomisation"
_INDENT = " " * 11
_NOT_IN_PYTHON = {hand_made.NAME, vercel.DIALECT.name}

# For each check: what is counted, and what its absence costs.
_CHECKS = {
    "session_id": ("sessions", "Without it, no later message can judge an answer."),
    "text": ("turns", "Without the user's text or its signals, there is no score."),
    "exit_codes": ("commands", "Without them, a failed command cannot be told from one that worked."),
    "model": ("sessions", "Without it, a session is left out of every comparison."),
    RANDOMISATION: ("sessions", "Without it, estimates assume that nothing unrecorded steers the routing."),
}
_RANDOMISE = (
    'Choose the model with netlift.assign("model", [...]) inside netlift.session(ID). '
    "With share=0.1 and otherwise=..., nine tenths stay with your router."
)
_RANDOMISE_BY_HAND = (
    "Draw the model at random for each session, and set netlift.arm.model, netlift.arms.model and "
    "netlift.probabilities.model on each invoke_agent span. docs/other-languages.md gives the draw."
)


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    present: int
    total: int
    cures: list[str]


@dataclass(frozen=True, slots=True)
class Checkup:
    agent: str
    dialects: list[str]
    checks: list[Check]


def check_up(sessions: Iterable[Document]) -> list[Checkup]:
    seen: dict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    dialects: dict[str, set[str]] = defaultdict(set)
    lacking: dict[tuple[str, str], set[str]] = defaultdict(set)
    for session in sessions:
        agent = session["agent"]
        dialects[agent].update(session["dialects"])
        for name, present in _observations(session):
            seen[agent][name, present] += 1
            if not present:
                lacking[agent, name].update(session["dialects"])
    return [
        Checkup(
            agent,
            sorted(dialects[agent]),
            [_check(name, counts, lacking[agent, name]) for name in _CHECKS],
        )
        for agent, counts in sorted(seen.items())
    ]


def _observations(session: Document) -> Iterator[tuple[str, bool]]:
    yield "session_id", session["named"]
    yield "model", "model" in session["arms"]
    yield RANDOMISATION, bool(session["randomised"])
    for turn in session["turns"] or [{"read": False}]:
        yield "text", turn["read"]
    for call in [*session["tools_outside_turns"], *(call for t in session["turns"] for call in t["tools"])]:
        if call["shell"] and call["status"] != "cancelled":
            yield "exit_codes", call["exit_code"] is not None or call["status"] == "error"


def _check(name: str, counts: Counter[tuple[str, bool]], dialects: set[str]) -> Check:
    present, missing = counts[name, True], counts[name, False]
    if name == RANDOMISATION:
        # A part of the traffic is enough.
        cure = _RANDOMISE_BY_HAND if dialects & _NOT_IN_PYTHON else _RANDOMISE
        return Check(name, present, present + missing, [] if present else [cure])
    known: list[Mapping[Gap, str]] = [CURES[dialect] for dialect in sorted(dialects) if dialect in CURES]
    cures = [cure for each in known for gap, cure in each.items() if gap == name]
    return Check(name, present, present + missing, list(dict.fromkeys(cures)))


def print_checkup(checkup: Checkup, console: Console) -> None:
    console.print(Text(printable(checkup.agent), "bold"), f"(read as {', '.join(checkup.dialects)})")
    for check in checkup.checks:
        unit, cost = _CHECKS[check.name]
        whole = check.present == check.total or (check.name == RANDOMISATION and check.present > 0)
        verdict, style = ("ok", "green") if whole else ("partly" if check.present else "missing", "yellow")
        count = f"{check.present:,} of {check.total:,} {unit}" if check.total else f"no {unit} seen"
        name = check.name.replace("_", " ")
        console.print(
            Text.assemble("  ", (f"{verdict if check.total else '-':<9}", style), f"{name:<15}", count)
        )
        for sentence in () if whole else (cost, *check.cures):
            for line in wrap(
                sentence, console.width - len(_INDENT), break_long_words=False, break_on_hyphens=False
            ):
                console.print(_INDENT + line, soft_wrap=True)
    console.print()
