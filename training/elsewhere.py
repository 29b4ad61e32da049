"""How well scores follow ratings and rewards outside coding. Nothing is trained or chosen on these chats."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from netlift_estimator._model.notes import Notes
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.reading import read_sessions
from training.agreement import Scored, agreement_row
from training.rows import DATA, json_lines

Truth = Callable[[dict[str, Any]], float]

_SETS: tuple[tuple[str, str, Truth], ...] = (
    ("Proofs: last answer's helpfulness", "checkmate.jsonl", lambda chat: chat["helpfulness"][-1] / 6),
    ("Tutoring: the student's rating", "simulatorarena_math.jsonl", lambda chat: (chat["rating"] - 1) / 9),
    ("Tutoring: the problem was solved", "simulatorarena_math.jsonl", lambda chat: chat["solved"]),
    ("Airline support: the task's reward", "tau_airline.jsonl.gz", lambda chat: chat["reward"]),
)


def rated(path: Path, truth: Truth) -> Iterator[Scored]:
    truths = {chat["id"]: truth(chat) for chat in json_lines(path)}
    for session in read_sessions(read_files([path], Notes(), content=False), Notes()):
        if (score := score_session(session).outcomes.get("score")) is not None:
            yield Scored(session.id, float(truths[session.id]), score)


def table(data: Path = DATA) -> Iterator[str]:
    yield "| Chats, and what the score is set against | Count | r (95% interval) | Mean score | Its mean |"
    yield "|---|--:|---|--:|--:|"
    for title, name, truth in _SETS:
        yield agreement_row(title, list(rated(data / "rated" / name, truth)))


if __name__ == "__main__":
    print("\n".join(table()))
