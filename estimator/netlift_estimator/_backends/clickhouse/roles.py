"""What SQL can tell of a row without the dialects: its session, and what else it must be read with."""

from collections.abc import Iterable
from functools import lru_cache

from netlift import attributes
from netlift_estimator._model.span import IMPORT_SCOPE, Span
from netlift_estimator._readers.excerpts import CALL_BYTES
from netlift_estimator._readers.traces.native import OWN_KEYS
from netlift_estimator._readers.traces.registry import NAMESPACES, SESSION_KEYS

OWN = 1
"""Bears netlift's attributes."""
TURN = 2
"""One of netlift's turns."""
FOREIGN = 4
"""Another instrumentation's record of an agent, perhaps."""

_FOREIGN_PREFIXES = tuple(f"{each}." for each in NAMESPACES)


def _listed(constants: Iterable[str]) -> str:
    return "[" + ", ".join(f"'{constant}'" for constant in constants) + "]"


def session_of(pairs: str) -> str:
    """A hash of the session id in the column `pairs`, or 0."""
    return hashed(_session_id_of(pairs))


def hashed(session_id: str) -> str:
    return f"bitXor(cityHash64({session_id}), cityHash64(''))"


def _session_id_of(pairs: str) -> str:
    # A lookup for each key would make a formula that is slow to plan.
    keys = _listed(SESSION_KEYS)
    ids = f"mapFilter((key, id) -> key IN {keys} AND id != '', {pairs})"
    return f"mapValues(mapSort((key, _) -> indexOf({keys}, key), {ids}))[1]"


def is_foreign(pairs: str, name: str) -> str:
    pattern = "^(" + "|".join(NAMESPACES) + ")[.]"
    return f"arrayExists(key -> match(key, '{pattern}'), arrayPushBack(mapKeys({pairs}), {name}))"


_IS_OWN = (
    f"(hasAny(mapKeys(SpanAttributes), {_listed(sorted(OWN_KEYS))}) OR SpanName = '{attributes.ASSIGN_SPAN}')"
)
_IS_TURN = (
    f"SpanAttributes['{attributes.OPERATION}'] = '{attributes.INVOKE_AGENT}' "
    f"AND lower(SpanAttributes['{attributes.SUBAGENT}']) != 'true'"
)
_IS_FOREIGN = is_foreign("SpanAttributes", "SpanName")
SESSION_ID = _session_id_of("SpanAttributes")
SESSION = hashed(SESSION_ID)
ROLE = f"if({_IS_OWN}, if({_IS_TURN}, {OWN | TURN}, {OWN}), if({_IS_FOREIGN}, {FOREIGN}, 0))"


def session_id_and_role(span: Span) -> tuple[str, int]:
    """What `SESSION_ID` and `ROLE` give for its row."""
    session_keys, role = _by_keys(tuple(span.attributes))
    if span.name == attributes.ASSIGN_SPAN:
        role = OWN
    elif not role and span.name.startswith(_FOREIGN_PREFIXES):
        role = FOREIGN
    if role == OWN and span.text(attributes.OPERATION) == attributes.INVOKE_AGENT:
        role = OWN if span.flag(attributes.SUBAGENT) else OWN | TURN
    for key in session_keys:
        if id := span.text(key):
            return id, role
    return "", role


@lru_cache(maxsize=256)
def _by_keys(keys: tuple[str, ...]) -> tuple[list[str], int]:
    session_keys = [key for key in SESSION_KEYS if key in keys]
    if not OWN_KEYS.isdisjoint(keys):
        return session_keys, OWN
    return session_keys, FOREIGN if any(key.startswith(_FOREIGN_PREFIXES) for key in keys) else 0


def with_calls_cut_short(role: str) -> str:
    """A span's attributes. With capture on, calls are the bulk of netlift's own, and excerpts will do."""
    bulk = _listed([attributes.TOOL_ARGUMENTS, attributes.TOOL_RESULT])
    # Hand-made spans have yet to be classified from it.
    python = "ScopeName = 'netlift' AND ResourceAttributes['telemetry.sdk.language'] = 'python'"
    labelled = f"bitAnd({role}, {OWN}) AND (ScopeName = '{IMPORT_SCOPE}' OR ({python}))"
    cut = f"if(key IN {bulk} AND {labelled}, substringUTF8(value, 1, {2 * CALL_BYTES}), value)"
    return f"mapApply((key, value) -> (key, {cut}), SpanAttributes)"
