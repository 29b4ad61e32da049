"""The rows that a session has on a sheet, and the keys that lead from a row back to its turn."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass

from netlift_estimator._views.documents import Document

SIGNALS = ("confirm", "praise", "accept", "complaint", "correction", "new_task")
NOT_ASKED = "n/a"
# The leading letter keeps a spreadsheet from taking a key for a number or a date.
KEY = re.compile(r"(?P<turn>k[0-9a-f]{12}-[0-9a-f]{8})-(?P<task>[0-9a-f]{6})")


@dataclass(frozen=True, slots=True)
class Row:
    turn: Document
    turn_key: str
    task_key: str
    """Changes when the task gains or loses a turn, since its label then judges other work."""
    opens_session: bool
    closes_task: bool


def session_rows(session: Document) -> list[Row]:
    turns = session["turns"]
    tasks: dict[int, list[str]] = {}
    for turn in turns:
        tasks.setdefault(turn["task"], []).append(turn["id"])
    task_keys = {number: digest(*ids)[:6] for number, ids in tasks.items()}
    session_key = digest(session["agent"], session["id"])[:12]
    seen: Counter[str] = Counter()
    rows = []
    for at, turn in enumerate(turns):
        seen[turn["id"]] += 1
        turn_key = f"k{session_key}-{digest(turn['id'], seen[turn['id']])[:8]}"
        closes_task = at + 1 == len(turns) or turns[at + 1]["task"] != turn["task"]
        rows.append(Row(turn, turn_key, task_keys[turn["task"]], at == 0, closes_task))
    return rows


def session_of(turn_key: str) -> str:
    return turn_key.partition("-")[0]


def digest(*parts: str | int) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
