"""Whether a turn or tool call succeeded, from what it raised or returned."""

from collections.abc import Mapping
from functools import lru_cache
from subprocess import CompletedProcess
from typing import Literal, NamedTuple

from netlift._shared.shell.results import reader
from netlift._shared.shell.tool_results import PLAIN
from netlift._tracing.foreign import names_of

Status = Literal["ok", "error", "cancelled"]
Meaning = Literal["ok", "error", "cancelled", "paused"]
"""A paused tool call has not run yet. A paused turn has done its part, which was to ask."""

# By package and class, the nearest base class first. No framework is imported.
_CLASSES: dict[tuple[str, str], Meaning] = {
    ("agent_framework", "MiddlewareTermination"): "ok",
    ("agent_framework", "UserInputRequiredException"): "paused",
    ("agents", "MCPToolCancellationError"): "cancelled",
    ("agno", "RunCancelledException"): "cancelled",
    ("agno", "StopAgentRun"): "ok",
    ("celery", "Ignore"): "ok",
    ("concurrent", "CancelledError"): "cancelled",
    ("crewai", "HumanFeedbackPending"): "paused",
    ("crewai", "ToolFailure"): "error",
    ("google", "NodeInterruptedError"): "paused",
    ("haystack", "BreakpointException"): "paused",
    ("langchain_core", "ExpectedCancellation"): "cancelled",
    ("langgraph", "GraphBubbleUp"): "paused",
    ("langgraph", "GraphDrained"): "cancelled",
    ("langgraph", "ParentCommand"): "ok",
    ("mcp", "UrlElicitationRequiredError"): "paused",
    ("mcp_types", "InputRequiredResult"): "paused",
    ("pydantic_ai", "ApprovalRequired"): "paused",
    ("pydantic_ai", "CallDeferred"): "paused",
    ("pydantic_ai", "RetryPromptPart"): "error",
    ("pydantic_ai", "RunCancelled"): "cancelled",
    ("pydantic_ai", "RunTimedOut"): "error",
    ("pydantic_ai", "SkipModelRequest"): "ok",
    ("pydantic_ai", "SkipToolExecution"): "ok",
    ("pydantic_ai", "SkipToolValidation"): "ok",
    ("semantic_kernel", "OperationCancelledException"): "cancelled",
    ("smolagents", "FinalAnswerException"): "ok",
    ("strands", "InterruptException"): "paused",
    ("streamlit", "ScriptControlException"): "ok",
    ("workflows", "WaitingForEvent"): "paused",
    ("workflows", "WorkflowCancelledByUser"): "cancelled",
}
# The field of a framework's result that tells how the call went, by package and class.
_FIELDS: dict[tuple[str, str], tuple[str, dict[object, Meaning]]] = {
    ("agno", "FunctionExecutionResult"): ("status", {"failure": "error"}),
    ("haystack", "ToolCallResult"): ("error", {True: "error"}),
    ("langchain_core", "ToolMessage"): ("status", {"error": "error"}),
    ("pydantic_ai", "BaseToolReturnPart"): (
        "outcome",
        {
            "failed": "error",
            "retried": "error",
            "denied": "cancelled",
            "interrupted": "cancelled",
            "skipped": "cancelled",
        },
    ),
}
_FLAGS = ("is_error", "isError")
_WORST_FIRST: tuple[Meaning, ...] = ("error", "cancelled", "paused", "ok")


class _Known(NamedTuple):
    meaning: Meaning | None = None
    field: tuple[str, dict[object, Meaning]] | None = None


@lru_cache(maxsize=512)
def _known(kind: type) -> _Known:
    for key in names_of(kind):
        if key in _CLASSES or key in _FIELDS:
            return _Known(_CLASSES.get(key), _FIELDS.get(key))
    return _Known()


def meaning_of(value: object, error: BaseException | None) -> Meaning:
    if error is not None:
        return _raised(error)
    return "ok" if type(value) in PLAIN or type(value) is CompletedProcess else _returned(value)


def status_of(error: BaseException | None) -> Status:
    meaning = meaning_of(None, error)
    return "cancelled" if meaning == "paused" else meaning


def exit_code_of(error: BaseException | None) -> int | None:
    """The code that the process would have ended with, if `error` asks for its end."""
    if isinstance(error, SystemExit):
        code = error.code
    elif type(error).__name__ == "Exit" and str(type(error).__module__).startswith(("click", "typer")):
        code = getattr(error, "exit_code", None)
    else:
        return None
    return 0 if code is None else int(code) if isinstance(code, int) and abs(code) < 2**32 else 1


def _raised(error: BaseException) -> Meaning:
    if (code := exit_code_of(error)) is not None:
        return "error" if code else "ok"
    if isinstance(error, BaseExceptionGroup):
        return min(map(_raised, error.exceptions), key=_WORST_FIRST.index)
    kind: type = type(error)
    # Cancellation, an interrupt and a stream left early are all outside `Exception`.
    return _known(kind).meaning or ("error" if isinstance(error, Exception) else "cancelled")


def _returned(value: object, depth: int = 2) -> Meaning:
    if isinstance(value, BaseException):
        return _raised(value)
    if isinstance(value, list | tuple):
        return "ok"
    field = reader(value)
    if any(field(flag, None) is True for flag in _FLAGS):
        return "error"
    if isinstance(value, Mapping):
        # Strands' results, and those that ADK advises. A status alone may be that of a thing looked up.
        shaped = isinstance(field("content", None), list) or "error_message" in value
        return "error" if shaped and _is(field("status", None), "error") else "ok"
    kind: type = type(value)
    known = _known(kind)
    if known.field is not None:
        found = field(known.field[0], None)
        return known.field[1].get(found, "ok") if type(found) in PLAIN else "ok"
    if _is(field("type", None), "function_result") and field("exception", None):
        return "error"  # Microsoft's Agent Framework
    if depth and isinstance(update := field("update", None), dict):
        # LangGraph's `Command`, with the tool's message.
        messages = update.get("messages")
        return _returned(messages[-1], depth - 1) if isinstance(messages, list) and messages else "ok"
    return known.meaning or "ok"


def _is(value: object, text: str) -> bool:
    return isinstance(value, str) and value == text


def error_type(error: BaseException) -> str:
    return type(error).__name__[:100]
