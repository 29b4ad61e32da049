"""What the traces leave out. Each gap is reported, and none may pass for a success or for silence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Gap, Session
from netlift_estimator._outcomes.tasks import judged_turn

_PROBLEMS: dict[Gap, str] = {
    "session_id": "{n} session(s) have no session id. Each is one trace, or traces whose histories continue "
    "each other, so a later message may be missed.",
    "text": "{n} turn(s) carry neither the user's text nor its signals, so what the user thought is "
    "unknown there.",
    "exit_codes": "{n} command(s) have no recorded ending, and count as neither successes nor failures.",
    "model": "{n} session(s) name no model.",
}


@dataclass(frozen=True, slots=True)
class Gaps:
    """What one session lacks, in counts small enough to keep for a whole window."""

    agent: str
    id: str
    cures: Mapping[Gap, str]
    counts: tuple[tuple[Gap, int], ...]
    stray_feedback: int
    messages: int
    """Those that reached a classifier, which is what gives a turn its language."""
    unclassified: int
    unknown_languages: tuple[str, ...]
    runs_commands: bool
    shows_codes: bool
    shows_errors: bool
    withholds: bool


def gaps_of(session: Session) -> Gaps:
    calls = [call for turn in session.turns for call in turn.tools]
    commands = [call for call in calls if call.shell]
    messages = [turn for turn in session.turns if turn.language is not None]
    counts: dict[Gap, int] = {
        "session_id": not session.named,
        "text": sum(
            turn.signals is None and turn.language is None and (turn.human or not session.named)
            for turn in session.turns
        ),
        "exit_codes": sum(not call.ending_known for call in calls),
        "model": "model" not in session.assignments,
    }
    return Gaps(
        session.agent,
        session.id,
        session.cures,
        counts=tuple((gap, count) for gap, count in counts.items() if count),
        stray_feedback=sum(judged_turn(session, feedback) is None for feedback in session.feedback),
        messages=len(messages),
        unclassified=sum(turn.signals is None and turn.language_known for turn in messages),
        unknown_languages=tuple(str(turn.language) for turn in messages if not turn.language_known),
        runs_commands=bool(commands),
        shows_codes=any(call.exit_code is not None for call in commands),
        shows_errors=any(call.status == "error" for call in commands),
        withholds=not all(call.ending_known for call in commands),
    )


def note_gaps(sessions: Sequence[Gaps], notes: Notes) -> None:
    _note_unread_messages(sessions, notes)
    for session in sessions:
        for gap, count in session.counts:
            notes.add(_with_cure(_PROBLEMS[gap], session, gap), f"session {session.id}", count)
        if stray := session.stray_feedback:
            problem = "Left out {n} feedback span(s) that name a turn which was not seen."
            notes.add(problem, f"session {session.id}", stray)


def _note_unread_messages(sessions: Sequence[Gaps], notes: Notes) -> None:
    messages = sum(session.messages for session in sessions)
    if failed := sum(session.unclassified for session in sessions):
        notes.add("The classifier failed on {n} message(s), which count as unread.", count=failed)
    unknown = Counter(language for session in sessions for language in session.unknown_languages)
    for language, count in unknown.most_common():
        notes.add(
            f"{{n}} of {messages:,} messages ({unknown.total() / messages:.1%}) are in a language "
            "that the classifier does not know. Those with no signal count as unread, and their tasks get "
            "no score. Add phrases and languages in a classifier file.",
            f"{language}: {count:,}",
            count,
        )


def agents_blind_to_failure(sessions: Sequence[Gaps], notes: Notes) -> set[str]:
    """The agents whose commands never show how they ended, and would all look like successes."""
    running = {session.agent: session for session in reversed(sessions) if session.runs_commands}
    with_codes = {session.agent for session in sessions if session.shows_codes}
    with_errors = {session.agent for session in sessions if session.shows_errors}
    withholding = {session.agent for session in sessions if session.withholds}
    # Where results are withheld, only the commands that raised would be left to count.
    blind = running.keys() - with_codes - (with_errors - withholding)
    for agent in sorted(blind):
        problem = "No command shows an exit code, so bash reliability is unknown."
        notes.add(_with_cure(problem, running[agent], "exit_codes"), f"agent {agent}")
    return blind


def _with_cure(problem: str, session: Gaps, gap: Gap) -> str:
    return f"{problem} {session.cures.get(gap, '')}".rstrip()
