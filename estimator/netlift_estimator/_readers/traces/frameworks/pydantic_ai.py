"""pydantic-ai, which follows the GenAI conventions."""

from netlift_estimator._readers.traces.dialect import Dialect
from netlift_estimator._readers.traces.frameworks import genai

_CONTENT = "InstrumentationSettings(include_content=True)"

DIALECT = Dialect(
    "pydantic-ai",
    lambda span: span.scope == "pydantic-ai",
    genai.read,
    {
        **genai.DIALECT.cures,
        "session_id": "Pass conversation_id= to agent.run().",
        "text": f"Instrument the agent with {_CONTENT}.",
        "exit_codes": f"Return the exit code in the tool's result, and use {_CONTENT}.",
    },
)
