"""How a call of a model or a turn ended, by OpenTelemetry's conventions."""

import re

from netlift import attributes
from netlift_estimator._model.session import ModelRequest
from netlift_estimator._model.span import Span
from netlift_estimator._model.usage import Usage
from netlift_estimator._readers.traces.usage import cost_of

RESPONSE_MODEL = "gen_ai.response.model"

# A class or a code. Anything else may be a message, and hold what a user wrote.
_ERROR_TYPE = re.compile(r"[\w.:$-]{1,100}", re.ASCII)
_NO_TYPE = "_OTHER"
# The caller gave up, as when the user stops the answer or the faster of two calls has won.
_CANCELLED = ("CancelledError", "GeneratorExit", "KeyboardInterrupt", "AbortError")


def error_type_of(span: Span) -> str | None:
    if not span.events and attributes.ERROR_TYPE not in span.attributes:
        return None
    raised = (
        event.attributes.get("exception.type") for event in span.events[::-1] if event.name == "exception"
    )
    named = (name for name in (span.text(attributes.ERROR_TYPE), *raised) if isinstance(name, str))
    return next((name for name in named if name != _NO_TYPE and _ERROR_TYPE.fullmatch(name)), None)


def class_raised_in(span: Span) -> str | None:
    """Without its module. `error.type` may also be an exit code or a kind of failure."""
    name = (error_type_of(span) or "").rpartition(".")[2]
    return name if name[:1].isupper() and name.isidentifier() else None


def request_of(
    span: Span, model: str | None, usage: Usage | None, responder: str | None = None
) -> ModelRequest | None:
    """None for a call that was cancelled. `responder` serves where the standard attribute is missing."""
    status = span.text(attributes.STATUS)
    failed = span.error or status == "error" or span.text(attributes.ERROR_TYPE) is not None
    error_type = error_type_of(span) if failed else None
    if status == "cancelled" or (error_type and error_type.endswith(_CANCELLED)):
        return None
    responder = None if failed else span.text(RESPONSE_MODEL) or responder
    return ModelRequest(
        span.start, span.end, model, responder, failed, error_type, False, usage, cost_of(span)
    )
