"""Spans with netlift's attributes that its decorators did not write, as from an agent in another language."""

from netlift import attributes
from netlift_estimator._model.session import Gap
from netlift_estimator._model.span import IMPORT_SCOPE, LOG, Span

NAME = "hand-made spans"
CURES: dict[Gap, str] = {
    "session_id": "Set session.id on each invoke_agent span.",
    "text": "Set gen_ai.input.messages on each invoke_agent span, as the JSON text "
    '[{"role": "user", "content": "..."}].',
    "exit_codes": "Set process.exit.code on each command's execute_tool span, also when it is 0.",
    "model": "Set netlift.arm.model on each invoke_agent span.",
}

FOUND = "netlift.found."
"""Starts the attributes that the estimator itself puts on a span. The service stores them."""
MISTAKES = f"{FOUND}mistakes"
"""On every span that has been checked: each mistake's name with the attribute that has it."""
LABELS = f"{FOUND}labels"
"""On a turn whose text was not stored: the attributes that were made of it."""
EARLIER_TURNS = f"{FOUND}earlier_turns"
"""How many were known when those were made. Of two copies of a span, that with more stands."""
UNLABELLED = f"{FOUND}unlabelled"
"""True where the classifier did not reach a message before its text was dropped."""
PARTS = f"{FOUND}parts"
"""On another instrumentation's span whose text was not stored: what its dialect made of it."""
OF_FRAMEWORK = f"{FOUND}of_framework"
"""True where the dropped text showed that an instrumentation follows this trace's conversation."""

_SCOPE = "netlift"
_LANGUAGE = "telemetry.sdk.language"
_NOT_SENT = (FOUND, LOG)


def is_netlifts(span: Span) -> bool:
    """From the decorators or an import. A tracer in another language may have been given the same name."""
    if span.scope != _SCOPE:
        return span.scope == IMPORT_SCOPE
    language = span.resource.get(_LANGUAGE)
    return attributes.CONVERSATION_ID in span.attributes if language is None else bool(language == "python")


def is_stamped(span: Span) -> bool:
    """Another library's span, on which the decorators put their session."""
    both = attributes.SESSION_ID in span.attributes and attributes.CONVERSATION_ID in span.attributes
    inside = both and bool(span.parent_id) and span.resource.get(_LANGUAGE) == "python"
    return inside or span.number(attributes.SAMPLE_RATE) == 0


def is_marked(span: Span) -> bool:
    """Whether its sender meant it for netlift."""
    return any(key.startswith("netlift.") and not key.startswith(_NOT_SENT) for key in span.attributes)
