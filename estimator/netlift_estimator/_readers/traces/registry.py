"""Every dialect that netlift reads."""

from collections.abc import Mapping
from functools import cache

from netlift import attributes
from netlift_estimator._model.session import Gap
from netlift_estimator._readers.traces import coding_agents, native
from netlift_estimator._readers.traces.dialect import Dialect
from netlift_estimator._readers.traces.frameworks import (
    genai,
    google_adk,
    openinference,
    pydantic_ai,
    strands,
    traceloop,
    vercel,
)

# The first that recognises a span reads it, so the more particular come first.
FOREIGN: tuple[Dialect, ...] = (
    *coding_agents.DIALECTS,
    openinference.DIALECT,
    pydantic_ai.DIALECT,
    strands.DIALECT,
    google_adk.DIALECT,
    vercel.DIALECT,
    traceloop.DIALECT,
    genai.DIALECT,
)

BY_NAME = {dialect.name: dialect for dialect in FOREIGN}

CURES: dict[str, dict[Gap, str]] = {native.NAME: native.CURES, native.IMPORTED: native.IMPORTED_CURES} | {
    dialect.name: dict(dialect.cures) for dialect in FOREIGN
}
"""By the names in `Session.dialects`."""

SESSION_KEYS = (
    attributes.SESSION_ID,
    attributes.CONVERSATION_ID,
    *dict.fromkeys(key for dialect in FOREIGN for key in dialect.session_keys),
)

NAMESPACES = ("gen_ai", "netlift", "openinference", "llm", "traceloop", "ai", "gcp", "claude_code")
"""A trace without a session id means something to a dialect only with a name or attribute in one of these."""


@cache
def cures_for(dialects: frozenset[str]) -> Mapping[Gap, str]:
    """Those of the most particular of `dialects`."""
    return next((cures for name, cures in CURES.items() if name in dialects), native.CURES)
