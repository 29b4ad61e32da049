"""The likely mistakes in a hand-made span, each with its cure. No note quotes a value: it may be a user's."""

from netlift._shared.shell.acts import ACTS
from netlift._shared.signals.cues import CUES
from netlift._shared.signals.message import SIGNALS
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._readers.traces import hand_made

Mistake = tuple[str, str, str]
"""Its name, the words that complete its sentence, and the attribute that has it."""

_SENTENCES = {
    "misspelt": "have an attribute that netlift does not read. Rename it to {}.",
    "unknown": "have a netlift.* attribute that netlift does not know. Remove it, or send a fact about the "
    "session as netlift.feature.NAME.",
    "type": "have a value of the wrong type, which is ignored. Send {}.",
    "operation": "are neither a turn nor a tool call. Set gen_ai.operation.name to invoke_agent or "
    "execute_tool.",
    "signals": "have {} in netlift.signals, so their turns count as unread. Send an array of any of "
    f"{', '.join(sorted(SIGNALS))}; or leave it out, and send gen_ai.input.messages.",
    "cues": "have {} in netlift.cues, which is ignored. Send an array of any of "
    f"{', '.join(sorted(CUES))}.",
    "acts": "have {} in netlift.shell.acts, which is ignored. Send an array of any of "
    f"{', '.join(sorted(ACTS))}.",
    "status": "have an unknown netlift.status, which is ignored. Set it to ok, error or cancelled.",
    "fault": "have an unknown netlift.failure.fault, which is ignored. Set it to model, environment, "
    "expected or cancelled; or leave it out, and send gen_ai.tool.call.result.",
    "messages": 'have messages that cannot be read. Send the JSON text [{{"role": "{}", "content": "..."}}], '
    "and let no limit on an attribute's length cut it.",
    "lottery": "log a draw only in part, and count as not randomised. Set netlift.arm.COMPONENT to the arm, "
    "and netlift.arms.COMPONENT and netlift.probabilities.COMPONENT to arrays of one length.",
    "unit": "have an unusable unit. Set netlift.unit.COMPONENT to session, or to user with user.id.",
    "output": "are of a failed call with no output, so whose fault it was may be unknown or misjudged. Set "
    "gen_ai.tool.call.arguments and gen_ai.tool.call.result, or else netlift.failure.fault.",
    "service": "name no agent. Set service.name on the resource.",
}


class Mistakes:
    """Those of many spans, whose order and repetition make no difference."""

    def __init__(self) -> None:
        self._found: dict[tuple[int, str, str, str], list[Mistake]] = {}

    def take(self, span: Span) -> None:
        if found := mistakes_of(span):
            self._found[span.start, span.trace_id, span.span_id, span.service] = found

    def note(self, notes: Notes) -> None:
        for (_, trace, _, agent), found in sorted(self._found.items()):
            for name, words, key in found:
                problem = f"{{n}} hand-made span(s) {_SENTENCES[name].format(words)}"
                notes.add(problem, f"{key} of agent {agent}" if key else f"agent {agent}", trace=trace)


def mistakes_of(span: Span) -> list[Mistake]:
    listed = span.array(hand_made.MISTAKES) or ()
    return [(name, str(words), str(key)) for name, words, key in listed if name in _SENTENCES]
