"""What netlift needs to know about a format of logs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from netlift._shared.signals.classifier import Classifier
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._readers.lines import Record
from netlift_estimator._readers.users import Users


@dataclass(frozen=True, slots=True)
class LogFormat:
    name: str
    recognises: Callable[[Record], bool]
    read: Callable[[Sequence[Path], Notes, bool, Classifier, Users], Iterator[Span]]
