"""The labelled messages, and folds that keep each repository owner's messages together."""

import gzip
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netlift._shared.signals.language import UNDETERMINED, language_of
from netlift._shared.signals.prose import read_prose

LABELS = ("confirm", "praise", "complaint", "correction", "new_task", "accept")
# Reserved for the report: designs are compared on the other owners, lest the choice flatter these figures.
REPORT_OWNERS = frozenset(
    {"armelhbobdad", "PackmindHub", "pc035860", "desplega-ai", "polecatspeaks", "stat-guy"}
)
DATA = Path(os.environ.get("NETLIFT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_WRITTEN = Path(__file__).with_name("messages.model-written.txt")
_CODES = dict(zip("CPXRNA", LABELS, strict=True))
_EXTRA = Path(__file__).with_name("turns.model-labelled.tsv")
_LETTERS = dict(zip("fpxcna", LABELS, strict=True))
# As much of an answer as the product keeps.
_ANSWER_END = 500


class Row(NamedTuple):
    text: str
    previous: str | None
    labels: frozenset[str]
    owner: str
    language: str
    sampling: str
    """`random` (the corpus's labelled sessions, the only rows that are scored), `extra` (more of its turns),
    `earlier` and `enriched` (from turns/, which has no `accept`), `written` or `dialogue`."""


def training_rows(data: Path = DATA) -> list[Row]:
    """Real turns of coding agents, then the model-written messages."""
    corpus = [*_session_rows(data), *_extra_rows(data)]
    seen = {_gist(row) for row in corpus}
    return corpus + [row for row in _earlier_rows(data) if _gist(row) not in seen] + written_rows()


def labelled_sessions(data: Path = DATA) -> list[dict[str, Any]]:
    return json_lines(data / "corpus" / "sessions.model-labelled.jsonl")


def _session_rows(data: Path) -> Iterator[Row]:
    for session in labelled_sessions(data):
        for before, turn in pairwise(session["turns"]):
            if "machine" not in turn["labels"]:
                yield _corpus_row(turn["text"], before["answer"], turn["labels"], session["owner"], "random")


def _extra_rows(data: Path) -> Iterator[Row]:
    lines = _EXTRA.read_text(encoding="utf-8").splitlines()
    letters = dict(line.split("\t") for line in lines if not line.startswith("#"))
    for turn in json_lines(data / "corpus" / "turns.unlabelled.jsonl.gz"):
        if turn["id"] in letters:
            labels = [_LETTERS[letter] for letter in letters[turn["id"]].strip("-")]
            yield _corpus_row(turn["text"], turn["previous_agent_text"], labels, turn["owner"], "extra")


def _corpus_row(text: str, answer: str | None, labels: Iterable[str], owner: str, sampling: str) -> Row:
    language = language_of(read_prose(text))
    # Messages that are too short to tell, such as "ok" and "git push", are English here.
    language = "en" if language == UNDETERMINED else language
    return Row(text, answer[-_ANSWER_END:] if answer else None, frozenset(labels), owner, language, sampling)


def _earlier_rows(data: Path) -> Iterator[Row]:
    for name in ("coding_agent_turns.model-labelled.jsonl", "coding_agent_turns_2.model-labelled.jsonl"):
        for line in json_lines(data / "turns" / name):
            yield Row(
                line["text"],
                line["previous_agent_text"],
                frozenset(line["label"]),
                line["source"].partition("/")[0],
                line.get("language", "en"),
                "enriched" if line.get("sampling") == "enriched" else "earlier",
            )


def _gist(row: Row) -> str:
    """The two sources cut and space a message differently."""
    return " ".join(row.text.lower().split())[:80]


def written_rows(path: Path = _WRITTEN) -> list[Row]:
    """A heading gives the language and labels of the lines under it; `>>` follows the agent's words."""
    rows = []
    language, labels = "", frozenset[str]()
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            language, codes = line.strip("[]").split()
            labels = frozenset(_CODES[code] for code in codes.strip("-"))
        elif line and not line.startswith("#"):
            for message in line.split(" | "):
                previous, _, text = message.rpartition(" >> ")
                rows.append(Row(text, previous or None, labels, "", language, "written"))
    return rows


def dialogue_rows(data: Path = DATA) -> list[Row]:
    """People-labelled turns outside coding. They only tell negative from not, and are never trained on."""
    return [
        Row(
            line["text"],
            line["previous_agent_text"],
            frozenset({"complaint"} if line["polarity"] == "negative" else ()),
            f"{line['source']}/{line['conversation']}",
            "en",
            "dialogue",
        )
        for line in json_lines(data / "turns" / "ukp_dialog_feedback.jsonl")
    ]


def checkmate_rows(data: Path = DATA) -> list[Row]:
    """Turns about proofs, labelled by Collins et al. as correcting the model or not. Never trained on."""
    return [
        Row(
            line["text"],
            line["previous_agent_text"][-_ANSWER_END:],
            frozenset({"correction"} if line["correcting"] else ()),
            str(number),
            "en",
            "dialogue",
        )
        for number, line in enumerate(json_lines(data / "rated" / "checkmate_turns.jsonl"))
    ]


def first_messages(data: Path = DATA) -> dict[str, list[str]]:
    """How sessions open, by source. Those of the corpus are all about coding, and the others never."""
    found = {"Coding agents": [session["turns"][0]["text"] for session in labelled_sessions(data)]}
    for title, name in (
        ("Airline support", "tau_airline.jsonl.gz"),
        ("Proofs", "checkmate.jsonl"),
        ("Tutoring", "simulatorarena_math.jsonl"),
    ):
        found[title] = [
            next(message["content"] for message in chat["messages"] if message["role"] == "user")
            for chat in json_lines(data / "rated" / name)
        ]
    return found


def owner_folds(rows: Sequence[Row], count: int = 10) -> NDArray[np.int64]:
    """Each row's fold, balanced by size. Written rows get -1: they are always trained on."""
    sizes = Counter(row.owner for row in rows)
    owners = sorted({row.owner for row in rows if row.owner}, key=lambda owner: (-sizes[owner], owner))
    filled, fold_of = [0] * count, {"": -1}
    for owner in owners:
        fold_of[owner] = filled.index(min(filled))
        filled[fold_of[owner]] += sizes[owner]
    return np.array([fold_of[row.owner] for row in rows])


def truth(rows: Sequence[Row]) -> NDArray[np.bool_]:
    """Rows by LABELS."""
    return np.array([[label in row.labels for label in LABELS] for row in rows])


def json_lines(path: Path) -> list[dict[str, Any]]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in content.splitlines()]
