"""Sessions of every dialect, and ways to spoil them that the receiver accepts."""

import copy
import json
import time
from dataclasses import replace
from functools import cache

from netlift import attributes
from netlift_estimator._model.span import DAY, SECOND
from netlift_estimator._otlp.json import logs_from_json
from tests.readers.traces import captured
from tests.service.traffic import HOUR, turn
from tests.support import coding_agents

NUMBERS = [0, -1, 0.5, 1e-320, 1e18, 1e308, -1e308, 2**63 - 1, -(2**63), float("nan"), float("inf")]
VALUES = [
    *NUMBERS,
    *(True, "", " ", "\0", "nan", "1e999", "9" * 5000, "x" * 70_000, "\N{GRINNING FACE}\n\x1b[2J{n}", "null"),
    *([], [[]], [1e308, 1e308], [1.0, 1e-320], ["a", "a"], [{"role": []}], {}, {"a": {"b": 1}}, b"\xff"),
    *("[" * 1020 + "]" * 1020, "[" * 300 + "]" * 300, '{"a":' * 990 + "1" + "}" * 990, '"\\ud83d"', "[null]"),
]
TIMES = [0, 1, SECOND, 2**32 * SECOND, 2**63 - 1]
KEYS = [
    each + "model" if each.endswith(".") else each
    for name, each in vars(attributes).items()
    if name.isupper() and "." in each
]


def own_session(dice):
    arm = dice.choice(["large", "small"])
    facts = {
        "netlift.arm.model": arm,
        "gen_ai.request.model": arm,
        "netlift.arms.model": ["large", "small"],
        "netlift.probabilities.model": [0.5, 0.5],
        "netlift.feature.size": dice.random(),
        "netlift.prompt.system": "abc",
        "gen_ai.usage.input_tokens": 90,
        "user.id": f"u{dice.randrange(99)}",
    }
    first, second = turn("s"), turn("s", 2.9, signals=dice.choice([[], ["confirm"], ["complaint"]]))
    first.attributes |= facts
    second.attributes |= facts
    others = [
        {"gen_ai.operation.name": "execute_tool", "netlift.status": "error", "process.exit.code": 127},
        {"gen_ai.operation.name": "chat", "netlift.status": "ok", "gen_ai.usage.output_tokens": 9},
        {"netlift.feedback.signal": "praise", "netlift.feedback.turn": first.span_id},
    ]
    inner = [
        replace(first, span_id=f"{n:016x}", parent_id=first.span_id, attributes={"session.id": "s"} | pairs)
        for n, pairs in enumerate(others, 1)
    ]
    return [first, second, *inner]


@cache
def _foreign_sessions():
    logs = [coding_agents.claude_logs(), coding_agents.codex_logs(), coding_agents.gemini_logs()]
    return [*map(captured.spans, captured.NAMES), *map(logs_from_json, logs)]


def spoiled_session(dice, agent, number):
    """With ids of its own, three hours ago."""
    spans = copy.deepcopy(dice.choice([own_session(dice), dice.choice(_foreign_sessions())]))
    shift = time.time_ns() - 3 * HOUR - number * SECOND - min(span.start for span in spans)
    traces = {span.trace_id: dice.randbytes(16).hex() for span in spans}
    for span in spans:
        span.service, span.trace_id = agent, traces[span.trace_id]
        span.start, span.end = span.start + shift, span.end + shift
        for key, value in span.attributes.items():
            if any(word in key.lower() for word in ("session", "conversation")):
                span.attributes[key] = f"{value}-{number}"
    for _ in range(dice.choice([1, 1, 3, 9])):
        _spoil(dice, dice.choice(spans), spans)
    return spans


def _spoil(dice, span, spans):
    way = dice.random()
    if way < 0.1:
        span.start = dice.choice([*TIMES, min(span.start + 900 * DAY, TIMES[-1])])
        span.end = max(span.start, dice.choice([span.start, span.end]))
    elif way < 0.15:
        span.end = TIMES[-1]
    elif way < 0.25:
        other = dice.choice(spans)
        span.trace_id, span.parent_id = other.trace_id, other.span_id
        other.parent_id = dice.choice([other.parent_id, span.span_id])
    elif way < 0.5:
        span.attributes[dice.choice(KEYS)] = dice.choice(VALUES)
    else:
        pairs = dice.choice([span.attributes, *(event.attributes for event in span.events)])
        key = dice.choice([*pairs] or KEYS)
        pairs[key] = _spoiled_value(dice, pairs.get(key))


def _spoiled_value(dice, value):
    """Often one deep within JSON."""
    if dice.random() < 0.15:
        return dice.choice(VALUES)
    if isinstance(value, str) and value[:1] in ("{", "[") and len(value) < 600 + value.count('"') * 99:
        try:
            return json.dumps(_spoiled_value(dice, json.loads(value)), default=str)
        except (ValueError, RecursionError):
            return value[:-1]
    if value and isinstance(value, dict | list):
        key, value = dice.choice([*value] if isinstance(value, dict) else range(len(value))), copy.copy(value)
        value[key] = _spoiled_value(dice, value[key])
        return value
    return dice.choice(VALUES)
