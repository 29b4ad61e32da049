"""Finds the files under the given paths, tells their formats apart by content, and reads them."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from netlift._shared.signals.classifier import Classifier, default
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._readers import otlp_file
from netlift_estimator._readers.lines import Format, read_records, unreadable
from netlift_estimator._readers.logs import chat, claude_code, codex
from netlift_estimator._readers.logs.format import LogFormat
from netlift_estimator._readers.users import Users, users_by_folder

FORMATS: tuple[Format | LogFormat, ...] = (otlp_file.FORMAT, claude_code.FORMAT, codex.FORMAT, chat.FORMAT)

_LINES_SAMPLED = 200
_KNOWN = f"{', '.join(known.name for known in FORMATS[:-1])} or {FORMATS[-1].name}"
_UNREADABLE = "Skipped {n} file(s) or folder(s) that cannot be read"
_LOOKS_LIKE_A_LOG = (".jsonl", ".jsonl.gz", ".ndjson", ".ndjson.gz")


def read_files(
    paths: Sequence[Path],
    notes: Notes,
    *,
    content: bool,
    user_folder: int | None = None,
    pseudonyms: bool = False,
    classifier: Classifier | None = None,
) -> Iterator[Span]:
    """The spans in files and folder trees. Every path is checked before the first span is given.

    Without `content`, the spans made from logs hold no messages, arguments or output. `user_folder` is the
    level of folders below each path that names users, and `pseudonyms` hides the names read here.
    """
    found: dict[Format | LogFormat, dict[Path, Path]] = {known: {} for known in FORMATS}
    sources: dict[Path, Path] = {}
    for source in paths:
        for path, known in _recognised(source, notes):
            sources.setdefault(found[known].setdefault(path.resolve(), path), source)
    by_file = users_by_folder(list(sources.items()), user_folder, notes) if user_folder else {}
    users = Users(by_file, pseudonyms)
    notes.bytes_found += sum(path.stat().st_size for path in sources)
    empty = True
    for known, files in found.items():
        if isinstance(known, LogFormat):
            spans = known.read(list(files.values()), notes, content, classifier or default(), users)
        else:
            spans = known.read(list(files.values()), notes, content, users)
        for span in spans:
            empty = False
            yield span
    if empty:
        raise InputError(
            f"{', '.join(map(str, paths))}: no spans or conversations found. {_reasons(notes)}"
            "Give a file in which the agent has done some work."
        )


def _recognised(source: Path, notes: Notes) -> list[tuple[Path, Format | LogFormat]]:
    try:
        status = source.stat()
    except FileNotFoundError:
        raise InputError(f"{source}: no such file or folder. Check the path.") from None
    except OSError as error:
        raise unreadable(source, error) from None
    if stat.S_ISDIR(status.st_mode):
        return _recognised_in_folder(source, notes)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{source}: is a pipe or device. Save its content to a file and give that.")
    if status.st_size == 0:
        raise InputError(f"{source}: the file is empty. Give a file of {_KNOWN}.")
    problems = Notes()
    known = _format_of(source, problems)
    if known is None:
        raise InputError(
            f"{source}: format not recognised (at most the first {_LINES_SAMPLED} lines are tried). "
            f"{_reasons(problems)}Give a file of {_KNOWN}."
        )
    return [(source, known)]


def _recognised_in_folder(folder: Path, notes: Notes) -> list[tuple[Path, Format | LogFormat]]:
    found = []
    for path in files_under(folder, notes):
        try:
            known = _format_of(path, Notes())
        except InputError:
            notes.add(_UNREADABLE, str(path))
            continue
        if known is not None:
            found.append((path, known))
        elif path.name.endswith(_LOOKS_LIKE_A_LOG) and path.stat().st_size:
            notes.add("Passed over {n} JSON lines file(s) in a format that is not recognised", str(path))
    if not found:
        raise InputError(
            f"{folder}: no {_KNOWN} in this folder or below it. {_reasons(notes)}"
            "Give the folder that holds them, such as ~/.claude/projects or ~/.codex/sessions."
        )
    return found


def files_under(folder: Path, notes: Notes) -> Iterator[Path]:
    def report(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise unreadable(folder, error)
        notes.add(_UNREADABLE, error.filename)

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=report, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders.sort()
        # Unlike Path.is_file, this does not raise in a folder that can be listed but not entered.
        yield from (path for name in sorted(names) if os.path.isfile(path := Path(parent, name)))  # noqa: PTH113


def _format_of(path: Path, problems: Notes) -> Format | LogFormat | None:
    for _, record in read_records(path, problems, lines=_LINES_SAMPLED):
        for known in FORMATS:
            if known.recognises(record):
                return known
    return None


def _reasons(notes: Notes) -> str:
    return "".join(f"{message}. " for message in notes.messages())
