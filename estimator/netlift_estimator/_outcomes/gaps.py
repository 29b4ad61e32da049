"""What the traces leave out. Each gap is reported, and none may pass for a success or for silence."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netlift_estimator._model.column import Coded, objects
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Gap, Session
from netlift_estimator._outcomes.blindness import Blindness, Endings, blindness, endings_of
from netlift_estimator._outcomes.outcomes import Outcome, outcome_of
from netlift_estimator._outcomes.tasks import cut_tasks
from netlift_estimator._outcomes.votes import standing_votes

_PROBLEMS: dict[Gap, str] = {
    "session_id": "{n} session(s) have no session id. Each is one trace, or traces whose histories continue "
    "each other, so a later message may be missed.",
    "text": "{n} turn(s) carry neither the user's text nor its signals, so what the user thought is "
    "unknown there.",
    "exit_codes": "{n} command(s) have no recorded ending, and count as neither successes nor failures.",
    "model": "{n} session(s) name no model.",
}
_ORPHANS = (
    "{n} session(s) hold only a sub-agent's work, and so have no score and no arm. Add the log of the "
    "session that started it."
)
_BLOCKED = (
    "{n} task(s) got no answer, as a tool's failure that was not the model's ended the turn. They are "
    "scored as if answered. Hand such failures to the model."
)


class Gaps(NamedTuple):
    """What one session lacks."""

    agent: str
    cures: tuple[tuple[Gap, str], ...]
    counts: tuple[tuple[Gap, int], ...]
    stray_feedback: int
    messages: int
    """Those that reached a classifier, which is what gives a turn its language."""
    unclassified: int
    unknown_languages: tuple[str, ...]
    endings: tuple[Endings, ...]
    blocked_tasks: int
    orphan: bool


def gaps_of(session: Session, outcomes: Iterable[Outcome | None] | None = None) -> Gaps:
    """`outcomes` are those of its tasks, if they are at hand."""
    if outcomes is None:
        raised = any(turn.status == "error" and turn.tools for turn in session.turns)
        outcomes = map(outcome_of, cut_tasks(session) if raised else [])
    endings = endings_of(session)
    messages = [turn for turn in session.turns if turn.language is not None]
    first = session.turns[0]
    orphan = not first.human and bool(first.tools) and all(call.subagent for call in first.tools)
    counts: dict[Gap, int] = {
        "session_id": not session.named,
        "text": sum(
            turn.signals is None and turn.language is None and (turn.human or not session.named)
            for turn in session.turns
        ),
        "exit_codes": sum(each.unknown for each in endings),
        "model": "model" not in session.assignments and not orphan,
    }
    return Gaps(
        session.agent,
        tuple(session.cures.items()),
        counts=tuple((gap, int(count)) for gap, count in counts.items() if count),
        stray_feedback=sum(vote.turn is None for vote in standing_votes(session)) if session.feedback else 0,
        messages=len(messages),
        unclassified=sum(turn.signals is None and turn.language_known for turn in messages),
        unknown_languages=tuple(str(turn.language) for turn in messages if not turn.language_known),
        endings=endings,
        blocked_tasks=sum(each.unblocked is not None for each in outcomes if each),
        orphan=orphan,
    )


def note_gaps_of(sessions: Sequence[Session], notes: Notes) -> None:
    note_gaps(Coded.of(map(gaps_of, sessions)), objects([each.id for each in sessions]), notes)


def note_gaps(sessions: Coded[Gaps], ids: NDArray[np.object_], notes: Notes) -> None:
    _note_unread_messages(sessions.wide().counts(), notes)
    problems = sessions.merged(lambda each: tuple(_problems(each)))
    # A note names only its first few sessions.
    named = sorted(at for _, rows in problems.groups() for at in rows[: notes.PLACES_KEPT + 1].tolist())
    for at in named:
        for problem, count in problems[at]:
            notes.add(problem, f"session {ids[at]}", count)
    for own, times in (problems.counts() - Counter(problems[at] for at in named)).items():
        for problem, count in own:
            notes.add(problem, count=count * times)


def _problems(session: Gaps) -> Iterator[tuple[str, int]]:
    for gap, count in session.counts:
        yield _with_cure(_PROBLEMS[gap], session, gap), count
    if stray := session.stray_feedback:
        yield "Left out {n} feedback span(s) that name a turn which was not seen.", stray
    if session.orphan:
        yield _ORPHANS, 1
    if blocked := session.blocked_tasks:
        yield _BLOCKED, blocked


def _note_unread_messages(sessions: Counter[Gaps], notes: Notes) -> None:
    messages = sum(each.messages * times for each, times in sessions.items())
    if failed := sum(each.unclassified * times for each, times in sessions.items()):
        notes.add("The classifier failed on {n} message(s), which count as unread.", count=failed)
    unknown = Counter(chain.from_iterable(each.unknown_languages * times for each, times in sessions.items()))
    for language, count in unknown.most_common():
        notes.add(
            f"{{n}} of {messages:,} messages ({unknown.total() / messages:.1%}) are in a language "
            "that the classifier does not know. Those with no signal count as unread, and their tasks get "
            "no score. Add phrases and languages in a classifier file.",
            f"{language}: {count:,}",
            count,
        )


def agents_blind_to_failure(sessions: Coded[Gaps], notes: Notes) -> dict[str, Blindness]:
    """The agents with a shell tool of whose commands no rate can be taken."""
    found = blindness(sessions.map(lambda each: (each.agent, each.endings)).counts())
    running = {session.agent: session for session in reversed(sessions.wide().values) if session.endings}
    for agent, blind in sorted(found.items()):
        result = "is unknown" if blind.total else "leaves that tool out"
        problem = f"A shell tool's successes show no exit code, so bash reliability {result}."
        for tool in sorted(blind.tools):
            notes.add(_with_cure(problem, running[agent], "exit_codes"), f"{tool} of agent {agent}")
    return found


def _with_cure(problem: str, session: Gaps, gap: Gap) -> str:
    return f"{problem} {dict(session.cures).get(gap, '')}".rstrip()
