"""Generated sessions of 30 spans in a data folder."""

import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from netlift import attributes
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._backends.clickhouse.table import DATABASE, TABLE
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._store.folder import opened_store, serve_folder
from netlift_estimator._store.manifest import Manifest

MADE = 10_000
"""Further sessions are copies of these."""
_TURNS, _CALLS = 5, 5
_DAYS = 27
_MODELS = ["large", "medium", "small", "tiny"]
_TASKS = ["debugging", "feature", "question", "refactoring"]
_SIGNALS = [[], [], [], ["confirm"], ["praise"], ["correction"], ["complaint"], ["new_task"]]
_decorated = partial(Span, "agent", scope="netlift", resource={"telemetry.sdk.language": "python"})


def fill(folder: Path, sessions: int) -> None:
    served = Manifest(2 * 3600, 28 * 86_400)
    step = _DAYS * 86_400 * SECOND // sessions
    first = time.time_ns() - step * sessions - 3600 * SECOND
    with serve_folder(folder, served, ""), opened_store(folder) as store:
        for at in range(0, sessions, 2500):
            numbers = range(at, min(at + 2500, sessions))
            spans = [span for n in numbers for span in session_spans(n, first + n * step, sessions // 5)]
            store.insert([rows_from_spans(spans)])


def multiply(folder: Path, times: int) -> None:
    """Copies every session under another id, which takes far less time than making one.

    Its time, user, model, signals and length are drawn anew, or the copies would look like a pattern.
    """
    session = f"cityHash64(SpanAttributes['{attributes.SESSION_ID}'], {{copy:String}}, 'NAME')"
    turn = "cityHash64(TraceId, {copy:String}, 'NAME')"
    signals = [orjson.dumps(each).decode() for each in _SIGNALS]
    values = {
        attributes.SESSION_ID: "concat(v, {copy:String})",
        attributes.USER_ID: f"concat('user-', toString({session} % {{users:UInt64}}))",
        f"{attributes.ARM}model": f"{_MODELS}[1 + {session} % {len(_MODELS)}]",
        attributes.SIGNALS: f"{signals}[1 + {turn} % {len(signals)}]",
        f"{attributes.MESSAGE_FEATURE}length": f"toString({turn} % 6000000 / 1e6)",
    }
    cases = ", ".join(f"k = '{key}', {value.replace('NAME', key)}" for key, value in values.items())
    query = f"""
        INSERT INTO {DATABASE}.{TABLE} SELECT * REPLACE (
            now64(9) AS IngestedAt,
            Timestamp - toIntervalMillisecond({session} % 600000) AS Timestamp,
            lower(hex(MD5(concat(TraceId, {{copy:String}})))) AS TraceId,
            mapApply((k, v) -> (k, multiIf({cases}, v)), SpanAttributes) AS SpanAttributes
        ) FROM (SELECT * FROM {DATABASE}.{TABLE} WHERE IngestedAt < fromUnixTimestamp64Nano({{now:Int64}}))
        SETTINGS prefer_column_name_to_alias = 1
    """
    names = {"now": time.time_ns(), "users": times * MADE // 5}
    with opened_store(folder) as store:
        for copy in range(1, times):
            store._engine.writer.command(query, names | {"copy": f"/{copy}"})
        # Merges that the copying leaves behind would be charged to the run.
        store._engine.writer.command(f"OPTIMIZE TABLE {DATABASE}.{TABLE} FINAL")


def session_spans(number: int, start: int, users: int) -> Iterator[Span]:
    rng = random.Random(number)
    model, task, user = rng.choice(_MODELS), rng.choice(_TASKS), f"user-{rng.randrange(users)}"
    for turn in range(_TURNS):
        trace, root, began = rng.randbytes(16).hex(), rng.randbytes(8).hex(), start + turn * 60 * SECOND
        common: dict[str, Any] = {
            attributes.SESSION_ID: f"session-{number}",
            attributes.TURN_ID: root,
            f"{attributes.ARM}model": model,
            attributes.STATUS: "ok",
        }
        said = {
            attributes.OPERATION: attributes.INVOKE_AGENT,
            attributes.USER_ID: user,
            f"{attributes.ARMS}model": _MODELS,
            f"{attributes.PROBABILITIES}model": [1 / len(_MODELS)] * len(_MODELS),
            attributes.SIGNALS: rng.choice(_SIGNALS),
            attributes.CLASSIFIER: "1",
            attributes.LANGUAGE: "en",
            attributes.TASK_TYPE: task,
            attributes.INPUT_TOKENS: rng.randrange(9000),
            f"{attributes.MESSAGE_FEATURE}length": rng.random() * 6,
            f"{attributes.MESSAGE_FEATURE}code": rng.randrange(2),
            f"{attributes.FEATURE}plan": rng.choice(["free", "paid"]),
        }
        yield _decorated(trace, root, "", "invoke_agent reply", began, began + 30 * SECOND, common | said)
        for call in range(_CALLS):
            name = "bash" if call % 2 == 0 else "edit"
            did: dict[str, Any] = {
                attributes.OPERATION: attributes.EXECUTE_TOOL,
                attributes.TOOL_NAME: name,
                attributes.CALL_HASH: rng.randbytes(8).hex(),
            }
            if name == "bash":
                did |= {attributes.TOOL_KIND: "shell", attributes.PROGRAM: "pytest", attributes.EXIT_CODE: 0}
                if rng.random() < 0.1:
                    did |= {attributes.EXIT_CODE: 127, attributes.STATUS: "error", attributes.FAULT: "model"}
            at, own = began + (call + 1) * SECOND, rng.randbytes(8).hex()
            yield _decorated(trace, own, root, f"execute_tool {name}", at, at + SECOND, common | did)
