"""Streams the JSON objects in a file, however it was saved: compressed, with a BOM, as UTF-16, with CRLF."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from json import detect_encoding
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._model.zstd import zstd
from netlift_estimator._otlp import MalformedRequest
from netlift_estimator._otlp.json import parse_json
from netlift_estimator._readers.documents import BrokenDocument, split_document, whole_part
from netlift_estimator._readers.users import Users

Record = dict[str, Any]

MAX_LINE_BYTES = 64 * 2**20
LIST = "[]"
"""The only key of a record that stands for a list of objects, on a line or inside an array."""

_DOCUMENT = re.compile(r"\s*(?:\[\s*[\[{]|\{[ \t]*[\r\n])")
# The group holds a string, which stays as it is.
_NOT_A_NUMBER = re.compile(r'("(?>[^"\\]++|\\.)*+"?)|NaN|-?Infinity')
_LEFT_BY_A_CRASH = re.compile(rb"\A\0{4,}")
_PLAIN_LINES = re.compile(rb'\{ ?"')
_BUFFER_BYTES = 2**16
_PIECE = 2**10
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CUT_OFF = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)
_NOT_JSON = "Skipped {n} line(s) that are not a whole JSON object"
_TOO_LONG = f"Skipped {{n}} line(s) longer than {MAX_LINE_BYTES // 2**20} MiB"
_BROKEN = (
    "Read {n} JSON file(s) only up to a value that is cut off, invalid, nested too deeply "
    f"or larger than {MAX_LINE_BYTES // 2**20} MiB"
)
_DAMAGED = "Read {n} compressed file(s) only up to where they are cut off or damaged"


@dataclass(frozen=True, slots=True)
class Format:
    """One kind of file. `read` gets all files of its kind at once, since they may repeat each other."""

    name: str
    recognises: Callable[[Record], bool]
    read: Callable[[Sequence[Path], Notes, bool, Users], Iterator[Span]]


class Place(NamedTuple):
    """Between two lines of a plain file."""

    offset: int = 0
    lines: int = 0


START = Place()


def read_records(
    path: Path, notes: Notes, *, lines: int | None = None, after: Place = START
) -> Iterator[tuple[int, Record]]:
    """Each object with its line number, from the first `lines` values or from all of them."""
    number = 0
    try:
        read_at_end = notes.bytes_read + path.stat().st_size - after.offset
        for number, text in islice(_values(path, notes, after), lines):
            # Unzipped lines outgrow their file.
            read = notes.bytes_read + len(text)
            notes.bytes_read = read if read < read_at_end else read_at_end
            try:
                value = orjson.loads(text)
            except orjson.JSONDecodeError:
                value = parse(text := _as_text(text))
            if isinstance(value, dict):
                yield number, value
            elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
                yield number, {LIST: value}
            elif text.strip():
                notes.add(_NOT_JSON, f"{path}:{number}")
        if lines is None:
            notes.bytes_read = read_at_end
    except _CUT_OFF:
        notes.add(_DAMAGED, f"{path}:{number + 1}")
    except OSError as error:
        raise unreadable(path, error) from None


def read_lines(path: Path, notes: Notes) -> Iterator[tuple[int, str]]:
    """For a file that is not JSON."""
    number = 0
    try:
        with _opened(path) as stream:
            for number, line in _lines(stream, path, notes):
                yield number, _as_text(line).rstrip("\r\n")
        notes.bytes_read += path.stat().st_size
    except _CUT_OFF:
        notes.add(_DAMAGED, f"{path}:{number + 1}")
    except OSError as error:
        raise unreadable(path, error) from None


def end_of_lines(path: Path, after: Place) -> Place:
    """Where the whole lines end. `START` for a file that cannot be read on from the middle."""
    with path.open("rb") as file:
        if not _PLAIN_LINES.match(file.read(_PIECE)):
            return START
        file.seek(after.offset)
        for piece in iter(partial(file.read, _BUFFER_BYTES), b""):
            if b"\n" in piece:
                after = Place(
                    file.tell() - len(piece) + piece.rindex(b"\n") + 1, after.lines + piece.count(b"\n")
                )
    return after


def opening_of(path: Path) -> str:
    try:
        with _opened(path) as stream:
            return _read(stream, _PIECE)
    except _CUT_OFF:
        return ""
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path | str, error: OSError) -> InputError:
    return InputError(
        f"{path}: cannot be read ({error.strerror or error}). Check the path and its permissions."
    )


def parse(text: str) -> object:
    """The value in a line of JSON, or None."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        # Joining files leaves a BOM at the start of any line, and a crash can leave zero bytes there.
        # A line taken from an array keeps its comma, and Python writes NaN and Infinity.
        text = text.lstrip("\0\ufeff").rstrip(", \r\n")
        text = _NOT_A_NUMBER.sub(lambda found: found[1] or "null", text)
    with suppress(MalformedRequest):
        return parse_json(text.encode(errors="replace"))
    return None


def _as_text(line: str | bytes) -> str:
    return line if isinstance(line, str) else line.decode(errors="replace")


def _values(path: Path, notes: Notes, after: Place) -> Iterator[tuple[int, str | bytes]]:
    with _opened(path, after.offset) as stream:
        if after.offset or _has_plain_lines(stream):
            yield from _lines(stream, path, notes, after)
            return
    if _is_document(path):
        number = 0
        try:
            with _opened(path) as stream:
                for number, text in split_document(partial(_read, stream), MAX_LINE_BYTES):
                    yield number, text
        except BrokenDocument as broken:
            # A file that is broken from its first value on may be JSON lines with a bad first line.
            if not number and (start := whole_part(broken.text)):
                yield (number := broken.line), start
            if number:
                notes.add(_BROKEN, f"{path}:{broken.line}")
        if number:
            return
    with _opened(path) as stream:
        yield from _lines(stream, path, notes)


def _has_plain_lines(stream: Any) -> bool:
    return stream.encoding == "utf-8" and _PLAIN_LINES.match(stream.buffer.peek(3)) is not None


def _lines(
    stream: io.TextIOWrapper, path: Path, notes: Notes, after: Place = START
) -> Iterator[tuple[int, str | bytes]]:
    """UTF-8 stays in bytes, which is how orjson reads it."""
    source: Any = stream.buffer if stream.encoding == "utf-8" else stream
    nothing, line_end = (b"", b"\r\n") if source is stream.buffer else ("", "\r\n")
    for number, line in enumerate(
        iter(partial(source.readline, MAX_LINE_BYTES + 2), nothing), after.lines + 1
    ):
        if len(line) <= MAX_LINE_BYTES or not line[MAX_LINE_BYTES:].strip(line_end):
            yield number, line
            continue
        notes.add(_TOO_LONG, f"{path}:{number}")
        rest = line
        while rest and not rest.endswith(line_end[1:]):
            rest = source.readline(2**20)
        yield number, ""


def _is_document(path: Path) -> bool:
    """Whether the file starts like an array or an indented object, and is not one list a line."""
    with _opened(path) as stream:
        start = ""
        with suppress(EOFError):
            start = _read(stream, _PIECE)
        if not _DOCUMENT.match(start):
            return False
        stream.seek(0)
        filled = filter(str.strip, iter(partial(stream.readline, MAX_LINE_BYTES), ""))
        with suppress(EOFError):
            first = next(filled)
            list_a_line = first.endswith("\n") and first.rstrip().endswith("]") and any(filled)
            return not (list_a_line and parse(first))
    return True


def _read(stream: io.TextIOWrapper, size: int) -> str:
    """Reads in pieces, since one large read would raise at a cut in a packed file, and drop the rest too."""
    pieces: list[str] = []
    try:
        while size > 0 and (piece := stream.read(min(size, _PIECE))):
            pieces.append(piece)
            size -= len(piece)
    except EOFError:
        if not pieces:
            raise
    return "".join(pieces)


@contextmanager
def _opened(path: Path, offset: int = 0) -> Iterator[io.TextIOWrapper]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb", buffering=_BUFFER_BYTES))
        stream.seek(offset)
        if stream.peek(2).startswith(_GZIP_MAGIC):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        elif stream.peek(4).startswith(_ZSTD_MAGIC):
            stream = stack.enter_context(zstd.ZstdFile(stream))
        encoding = detect_encoding(_LEFT_BY_A_CRASH.sub(b"", stream.peek(4)))
        # One byte of another encoding in a command's output must not cost the call.
        yield stack.enter_context(io.TextIOWrapper(stream, encoding, errors="replace", newline="\n"))
