"""The ledger keeps every field of a session.

format-1-every-field.sqlite.gz is a ledger in which release 0.1.0 stored `FORMAT_1`.
"""

import gzip
import sqlite3
from contextlib import closing
from dataclasses import MISSING, astuple, fields, replace
from pathlib import Path

import pytest

from netlift_estimator._model.session import Assignment, Feedback, ModelRequest, Session, ToolCall, Try, Turn
from netlift_estimator._model.usage import Usage
from netlift_estimator._store.ledger.store import Ledger, Packed


def full_session(call=(), turn=()):
    """No two flags have the same values over the three calls or turns, so a swap shows."""
    calls = [
        ToolCall(
            name="bash",
            start=11 + n,
            shell=n != 0,
            status="error",
            exit_code=127,
            fault="model",
            kind="missing_command",
            template="<*>: not found",
            program="python",
            programs=("python", "tee"),
            call_hash="abc",
            model="helper",
            subagent=n != 1,
            trace_id="c" * 32,
            ending_known=n == 1,
            **dict(call),
        )
        for n in range(3)
    ]
    turns = [
        Turn(
            id=f"t{n}",
            start=10 + 10 * n,
            end=19 + 10 * n,
            signals=frozenset({"praise", "correction"}),
            text="Danke, aber in kg 👍",
            task_type="work",
            task_id="task-9",
            features={"message.code": 1.0, "message.tone": "dry"},
            classifier="rules-2",
            language="de",
            language_known=n == 0,
            status="cancelled",
            answered=n == 1,
            interrupted=n != 0,
            human=n != 2,
            model="large",
            tokens=980,
            tools=calls,
            trace_id="d" * 32,
            **dict(turn),
        )
        for n in range(3)
    ]
    return Session(
        agent="shop",
        id="chat-7",
        turns=turns,
        assignments={"model": Assignment("large", {"large": 0.25, "small": 0.75}, "user", True, "trial-1")},
        feedback=[Feedback("complaint", 50, "t1")],
        features={"plan": "pro", "seats": 3.0},
        user="u42",
        project="orchard",
        dialects=frozenset({"netlift", "agent log"}),
        named=False,
        prompts={"system": "f00d"},
    )


FORMAT_1 = full_session()
TODAY = full_session(
    call={
        "acts": ("check", "ship"),
        "thread": "e" * 16,
        "error_type": "KeyError",
        "seconds": 0.5,
        "input": "ls",
        "output": "a",
    },
    turn={
        "probabilities": {"negative": 0.9, "praise": 0.55},
        "cues": frozenset({"concedes"}),
        "continuity": 0.35,
        "reply": "Done.",
        "message_hash": "ab:cd",
        "retries": ("again",),
        "delegated": ("queued",),
        "release": "1.4.0",
        "replica": "pod-7",
        "error_type": "TimeoutError",
        "requests": (
            ModelRequest(12, 13, "large", "small", failed=True, error_type="401"),
            ModelRequest(14, 15, "small", subagent=True, usage=Usage(1, 2, 3, 4, 5, 6), cost=0.25),
        ),
        "merged_tries": (Try(10, 11, "error", True, "KeyError", "large", "e" * 32, "1.3.0", "pod-6"),),
    },
)
TODAY.environment = "production"
TODAY.feedback.append(Feedback(None, 60, "t1"))


@pytest.fixture
def old_ledger(tmp_path):
    path = tmp_path / "ledger.sqlite"
    path.write_bytes(gzip.decompress(Path(__file__).with_name("format-1-every-field.sqlite.gz").read_bytes()))
    return path


def test_the_sample_sets_every_field():
    calls = TODAY.turns[0].tools
    arms, requests = list(TODAY.assignments.values()), TODAY.turns[0].requests
    for alike in ([TODAY], TODAY.turns, calls, TODAY.feedback, arms, requests):
        for each in fields(alike[0]):
            default = each.default if each.default_factory is MISSING else each.default_factory()
            assert not each.compare or any(getattr(one, each.name) != default for one in alike), each.name


def test_every_field_of_format_1_is_read(old_ledger):
    with closing(Ledger(old_ledger)) as ledger:
        assert list(ledger.sessions()) == [FORMAT_1]


def test_every_field_is_stored(tmp_path):
    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger:
        with ledger.transaction():
            ledger.add(Packed.of(TODAY), [], 1, 1)
        [stored] = ledger.sessions()
    assert stored == TODAY
    # Times and excerpts take no part in equality.
    assert list(map(astuple, stored.turns)) == list(map(astuple, TODAY.turns))


@pytest.mark.parametrize(("keep", "version"), [(False, 1), (True, 2)])
def test_only_a_change_raises_an_old_ledgers_format(old_ledger, keep, version):
    with closing(Ledger(old_ledger)) as ledger:
        with ledger.transaction(keep=keep):
            ledger.add(Packed.of(replace(TODAY, id="new")), [], 1, 1)
        assert list(ledger.sessions()) == [FORMAT_1] + [replace(TODAY, id="new")] * keep
    with closing(sqlite3.connect(old_ledger)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (version,)
