"""The TypeScript example's conversations, as hand-made spans and as the decorators record them."""

import json
import random
import subprocess
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import netlift
import netlift.testing
from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._labels.labeller import DEFAULT_LABELLER
from netlift_estimator._labels.reclassify import classified_again
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._views.documents import session_document
from tests.support.recorded import sessions_of

EXAMPLE = Path(__file__).parents[2] / "examples/typescript"
SCRIPT = [talk for talks in json.loads((EXAMPLE / "script.json").read_text()).values() for talk in talks]
START = time.time_ns() - 3 * 3600 * SECOND
_ids = random.Random(0)


def said(role, text):
    return json.dumps([{"role": role, "content": text}])


def turn(message="Hello", answer=None, *, session="s", at=0, more=None):
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "session.id": session,
        "netlift.arm.model": "large",
    }
    if message is not None:
        attributes["gen_ai.input.messages"] = said("user", message)
    if answer is not None:
        attributes["gen_ai.output.messages"] = said("assistant", answer)
    trace, id, start = _ids.randbytes(16).hex(), _ids.randbytes(8).hex(), START + at * 60 * SECOND
    attributes |= more or {}
    return Span(
        "shop", trace, id, "", "invoke_agent reply", start, start + 30 * SECOND, attributes, scope="app"
    )


def call(parent, name="bash", arguments=None, result=None, code=None, *, at=1, more=None, **fields):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": arguments and json.dumps(arguments),
        "gen_ai.tool.call.result": result,
        "process.exit.code": code,
    }
    return replace(
        parent,
        span_id=_ids.randbytes(8).hex(),
        parent_id=parent.span_id,
        name=f"execute_tool {name}",
        start=parent.start + at * SECOND,
        end=parent.start + at * SECOND + 1000,
        attributes={key: value for key, value in attributes.items() if value is not None} | (more or {}),
        **fields,
    )


@cache
def run(command):
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=False, cwd=EXAMPLE)


def conversations(more=None, prefix="chat"):
    """In the order in which they end."""
    spans = []
    for number, talk in enumerate(SCRIPT):
        for at, step in enumerate(talk):
            own = turn(step["message"], step["answer"], session=f"{prefix}-{number}", at=at, more=more)
            for place, command in enumerate(step["commands"], 1):
                done = run(command)
                output = done.stdout + done.stderr
                spans.append(
                    call(own, "bash", {"command": command}, output, done.returncode, at=place, more=more)
                )
            spans.append(own)
    return spans


def decorated():
    with netlift.testing.record() as recording:
        for number, talk in enumerate(SCRIPT):
            with netlift.session(f"chat-{number}"):
                netlift.observe("model", "large")
                for step in talk:
                    with netlift.turn(step["message"]) as one:
                        for command in step["commands"]:
                            with netlift.tool("bash", command=command) as tool:
                                tool.set_result(run(command))
                        one.set_answer(step["answer"])
    return sessions_of(recording)


def read(spans, notes=None, labeller=DEFAULT_LABELLER):
    notes = notes or Notes()
    return read_sessions(classified_again(spans, notes, labeller), notes, labeller)


def as_stored(spans):
    """With every value as text."""
    maps = rows_from_spans(spans)["SpanAttributes"].to_pylist()
    return [replace(span, attributes=dict(pairs)) for span, pairs in zip(spans, maps, strict=True)]


def meaning(session, *, context=True):
    """All that is made of a session's text. Hashes show only as which calls are alike."""
    hashes = {}

    def of_call(one):
        alike = one.call_hash and hashes.setdefault(one.call_hash, len(hashes))
        ending = one.status, one.exit_code, one.ending_known, one.fault, one.kind, one.template
        return one.name, one.shell, *ending, one.program, one.programs, one.acts, one.subagent, alike

    turns = [
        (
            (one.signals, one.probabilities, one.classifier, one.language, one.task_type, one.features),
            (one.status, one.answered, one.human, one.model, one.tokens, one.cues - {"repeats"}),
            (one.cues, one.continuity) if context else None,
            [of_call(each) for each in one.tools],
        )
        for one in session.turns
    ]
    return turns, session_document(session)["tasks"] if context else None


def meanings(sessions, **options):
    return {session.id: meaning(session, **options) for session in sessions}


def outcome(document):
    """What a user compares in the output of `netlift sessions`."""
    turns = [(one["read"], one["signals"], one["language"], one["tools"]) for one in document["turns"]]
    return document["arms"], document["randomised"], document["score"], document["tasks"], turns
