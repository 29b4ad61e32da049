"""Finds the files under the given paths, tells their formats apart by content, and reads them."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.event import (
    Conversation,
    End,
    Entry,
    Reply,
    Result,
    is_work,
)
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._readers import jaeger_file, otlp_file
from netlift_estimator._readers.langfuse import downloads
from netlift_estimator._readers.lines import Format, opening_of, read_records, unreadable
from netlift_estimator._readers.logs import (
    chat,
    claude_code,
    codex,
    copilot,
    cursor,
    gemini,
    opencode,
    pi,
    specstory,
)
from netlift_estimator._readers.logs.format import LogFormat
from netlift_estimator._readers.unused import Unused
from netlift_estimator._readers.users import Users, users_by_folder

FORMATS: list[Format | LogFormat] = [
    otlp_file.FORMAT,
    jaeger_file.FORMAT,
    downloads.FORMAT,
    claude_code.FORMAT,
    codex.FORMAT,
    gemini.FORMAT,
    opencode.FORMAT,
    opencode.DATABASE,
    copilot.FORMAT,
    pi.FORMAT,
    cursor.FORMAT,
    specstory.FORMAT,
    chat.FORMAT,
]
"""The first that recognises an object in a file reads the file, so the more particular come first."""

MOST_BYTES = 100 << 30
"""On disk, in all files of one command."""
MOST_WORK = 10_000_000
"""Spans, messages and tool calls in them. Each stays in memory until its session is put together."""

_LIMIT = "the limit for one command. Give a part of them at a time."
_LINES_SAMPLED = 200
# Zip, xz, bzip2, 7z, RAR and tar, as text. The lines of the files in a tar would pass for one log.
_ARCHIVE = re.compile(r"PK\x03\x04|.7zXZ\0|BZh[1-9]1AY|7z..'\x1c|Rar!\x1a|.{100,257}\0ustar[\0 ]", re.DOTALL)
# These only follow work, and tell nothing of whether a file holds any.
_FOLLOWING = frozenset({Reply, Result})
UNREADABLE = "Skipped {n} file(s) or folder(s) that cannot be read"


def read_files(
    paths: Sequence[Path],
    notes: Notes,
    *,
    content: bool,
    user_folder: int | None = None,
    pseudonyms: bool = False,
    span_content: bool = False,
) -> Iterator[Span | Entry]:
    """The spans and the logs' events in files and folder trees. Every path is checked before any is read.

    Without `content`, conversations keep no messages, arguments or output. `user_folder` is the
    level of folders below each path that names users, and `pseudonyms` hides the names read here.
    `span_content` keeps the text that spans have captured even without `content`, to label it again.
    """
    found: dict[Format | LogFormat, dict[Path, Path]] = {known: {} for known in FORMATS}
    sources: dict[Path, Path] = {}
    unused = Unused()
    for source in paths:
        for path, known in _recognised(source, notes, unused):
            sources.setdefault(found[known].setdefault(path.resolve(), path), source)
    by_file = users_by_folder(list(sources.items()), user_folder, notes) if user_folder else {}
    users = Users(by_file, pseudonyms)
    size = sum(path.stat().st_size for path in sources)
    notes.bytes_found += size
    named = ", ".join(map(str, paths))
    if size > MOST_BYTES:
        raise InputError(f"{named}: over {MOST_BYTES >> 30} GiB of logs, {_LIMIT}")
    work = 0
    for known, files in found.items():
        read: Iterator[Span | Entry]
        if isinstance(known, LogFormat):
            unused.expect(files.values())
            read = conversations(known.read(list(files.values()), notes), users, content)
        elif known is downloads.FORMAT:
            read = known.read(list(files.values()), notes, content or span_content, users)
        else:
            read = chain.from_iterable(
                [
                    unused.watch(path, known.read([path], notes, content or span_content, users))
                    for path in files.values()
                ]
            )
        for one in read:
            if not isinstance(one, tuple):
                work += 1
            elif type(one[1]) not in _FOLLOWING:
                unused.take(one)
                work += is_work(one[1])
            if work > MOST_WORK:
                raise InputError(f"{named}: over {MOST_WORK:,} spans, messages and calls, {_LIMIT}")
            yield one
    unused.note(notes)
    if not work:
        raise InputError(
            f"{named}: no spans or conversations found. {_reasons(notes)}"
            "Give a file in which the agent has done some work."
        )


def conversations(entries: Iterable[Entry], users: Users, content: bool) -> Iterator[Entry]:
    """Applies the user's choices on text and names, so that no format has to."""
    unended: dict[Conversation, None] = {}

    def ended(conversation: Conversation) -> Entry:
        del unended[conversation]
        conversation.user = users.of(conversation.path, conversation.user)
        return conversation, End()

    for entry in entries:
        conversation, event = entry
        if conversation not in unended:
            unended[conversation] = None
            conversation.captured = content
        yield ended(conversation) if type(event) is End else entry
    yield from map(ended, list(unended))


def _known() -> str:
    return f"{', '.join(known.name for known in FORMATS[:-1])} or {FORMATS[-1].name}"


def _recognised(source: Path, notes: Notes, unused: Unused) -> list[tuple[Path, Format | LogFormat]]:
    try:
        status = source.stat()
    except FileNotFoundError:
        raise InputError(f"{source}: no such file or folder. Check the path.") from None
    except OSError as error:
        raise unreadable(source, error) from None
    if stat.S_ISDIR(status.st_mode):
        return _recognised_in_folder(source, notes, unused)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{source}: is a pipe or device. Save its content to a file and give that.")
    if status.st_size == 0:
        raise InputError(f"{source}: the file is empty. Give a file of {_known()}.")
    problems = Notes()
    known = format_of(source, problems)
    if known is None and _ARCHIVE.match(opening_of(source)):
        raise InputError(f"{source}: is an archive. Unpack it and give what it holds.")
    if known is None:
        raise InputError(
            f"{source}: format not recognised (at most the first {_LINES_SAMPLED} lines are tried). "
            f"{_reasons(problems)}Give a file of {_known()}."
        )
    return [(source, known)]


def _recognised_in_folder(
    folder: Path, notes: Notes, unused: Unused
) -> list[tuple[Path, Format | LogFormat]]:
    found = []
    for path in files_under(folder, notes):
        try:
            known = format_of(path, Notes())
        except InputError:
            notes.add(UNREADABLE, str(path))
            continue
        if known is not None:
            found.append((path, known))
        else:
            unused.pass_over(path)
    if not found:
        unused.note(notes)
        raise InputError(
            f"{folder}: no {_known()} in this folder or below it. {_reasons(notes)}"
            "Give the folder that holds them, such as ~/.claude/projects or ~/.codex/sessions."
        )
    return found


def holds_logs(place: Path, notes: Notes) -> bool:
    """If not, the notes account for its files."""
    unused, unread = Unused(), []
    for path in files_under(place, Notes()) if place.is_dir() else filter(Path.is_file, [place]):
        try:
            if format_of(path, Notes()):
                return True
            unused.pass_over(path)
        except InputError:
            unread.append(path)
    for path in unread:
        notes.add(UNREADABLE, str(path))
    unused.note(notes)
    return False


def files_under(folder: Path, notes: Notes) -> Iterator[Path]:
    def report(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise unreadable(folder, error)
        notes.add(UNREADABLE, error.filename)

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


def format_of(path: Path, problems: Notes) -> Format | LogFormat | None:
    if _ARCHIVE.match(opening := opening_of(path)):
        return None
    # A history in Markdown may quote any JSON, and a log in JSON any history.
    if not (opening := opening.lstrip()).startswith(("{", "[")):
        for known in FORMATS:
            if isinstance(known, LogFormat) and known.is_file and known.is_file(path, opening):
                return known
    for _, record in read_records(path, problems, lines=_LINES_SAMPLED):
        for known in FORMATS:
            if known.recognises(record):
                return known
    return None


def _reasons(notes: Notes) -> str:
    return "".join(f"{message}. " for message in notes.messages())
