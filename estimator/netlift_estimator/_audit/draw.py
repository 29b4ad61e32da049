"""Drawing sessions at random, and writing them as a sheet that hides the model and the predictions."""

import csv
import heapq
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from netlift_estimator._audit.rows import NOT_ASKED, SIGNALS, digest, session_rows
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._views.documents import Document
from netlift_estimator._views.spreadsheet import cell

COLUMNS = (
    *("key", "task", "turn", "message", *SIGNALS, "none", "succeeded"),
    *("session_id", "turn_id", "agent", "started", "user", "project", "drawn"),
)
# Spelled out, an unprintable character takes up to ten, and Excel holds 32,767 in a cell.
LONGEST_MESSAGE = 3000


@dataclass(frozen=True, slots=True)
class Sample:
    sessions: list[Document]
    population: int


def draw_sample(sessions: Iterable[Document], size: int, seed: int) -> Sample:
    """Ranks sessions by a seeded hash, so the order owes nothing to the source, the time or the arm."""
    population = 0

    def with_messages() -> Iterator[Document]:
        nonlocal population
        for session in sessions:
            if session["turns"]:
                population += 1
                yield session

    drawn = heapq.nsmallest(size, with_messages(), key=lambda s: digest(seed, s["agent"], s["id"]))
    if not drawn:
        raise InputError("No session has a user's turn, so there is nothing to label. Run `netlift doctor`.")
    return Sample(drawn, population)


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists and may hold labels. Give --output another name.")


def write_sheet(sample: Sample, path: Path, notes: Notes) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    for session in sample.sessions:
        for record in _records(session, notes):
            record["drawn"] = f"{len(sample.sessions)} of {sample.population}"
            writer.writerow({column: cell(value) for column, value in record.items()})
    try:
        # Without the byte order mark, Excel reads UTF-8 in the machine's code page.
        with path.open("x", encoding="utf-8-sig", newline="") as file:
            file.write(text.getvalue())
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Give another --output.") from error


def _records(session: Document, notes: Notes) -> list[dict[str, object]]:
    # A date or a user can hint at the arm, so they appear only where the text must be looked up.
    lacks_text = any(turn["text"] is None for turn in session["turns"])
    whereabouts = {
        "agent": _verbatim(session["agent"]),
        "started": session["started_at"],
        "user": _verbatim(session["user"]),
        "project": _verbatim(session["project"]),
    }
    if lacks_text:
        notes.add("{n} drawn sessions lack text. Find those conversations by their ids to label them.")
    if _ids_name_an_arm(session):
        notes.add("The ids of {n} drawn sessions name their arm. Hide the id columns from whoever labels.")
    return [
        {
            "key": f"{row.turn_key}-{row.task_key}",
            "task": row.turn["task"] + 1,
            "turn": number,
            "message": _shortened(row.turn["text"] or ""),
            **dict.fromkeys((*SIGNALS, "none"), NOT_ASKED if row.opens_session else ""),
            "succeeded": "" if row.closes_task else NOT_ASKED,
            "session_id": _verbatim(session["id"]),
            "turn_id": _verbatim(row.turn["id"]),
            **(whereabouts if lacks_text else {}),
        }
        for number, row in enumerate(session_rows(session), start=1)
    ]


def _ids_name_an_arm(session: Document) -> bool:
    ids = " ".join([session["id"], *(turn["id"] for turn in session["turns"])])
    return any(
        re.search(rf"(?<![a-z0-9]){re.escape(arm)}(?![a-z0-9])", ids, re.IGNORECASE)
        for arm in session["arms"].values()
    )


def _verbatim(identifier: str | None) -> str:
    """Quotes do not stop a spreadsheet from turning 007 into 7, or 12e45 into a number. A prefix does."""
    return f"id:{identifier}" if identifier else ""


def _shortened(message: str) -> str:
    if len(message) <= LONGEST_MESSAGE:
        return message
    half = LONGEST_MESSAGE // 2
    return f"{message[:half]} [{len(message) - 2 * half:,} characters left out] {message[-half:]}"
