"""Streams the JSON objects in a file, however it was saved: gzipped, with a BOM, as UTF-16, with CRLF."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias, cast

import orjson

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._otlp import MalformedRequest
from netlift_estimator._otlp.json import parse_json
from netlift_estimator._readers.documents import BrokenDocument, split_document
from netlift_estimator._readers.users import Users

Record = dict[str, Any]
Stream: TypeAlias = "io.BufferedReader[Any] | gzip.GzipFile"

MAX_LINE_BYTES = 64 * 2**20
LIST = "[]"
"""The only key of a record that stands for a list of objects, on a line or inside an array."""

_DOCUMENT = re.compile(rb"\s*(?:\[\s*[\[{]|\{[ \t]*[\r\n])")
_BUFFER_BYTES = 2**16
_GZIP_MAGIC = b"\x1f\x8b"
_NOT_JSON = "Skipped {n} line(s) that are not a whole JSON object"
_TOO_LONG = f"Skipped {{n}} line(s) longer than {MAX_LINE_BYTES // 2**20} MiB"
_BROKEN = (
    "Read {n} JSON file(s) only up to a value that is cut off, invalid, nested too deeply "
    f"or larger than {MAX_LINE_BYTES // 2**20} MiB"
)
_DAMAGED = "Read {n} gzip file(s) only up to where they are cut off or damaged"


@dataclass(frozen=True, slots=True)
class Format:
    """One kind of file. `read` gets all files of its kind at once, since they may repeat each other."""

    name: str
    recognises: Callable[[Record], bool]
    read: Callable[[Sequence[Path], Notes, bool, Users], Iterator[Span]]


def read_records(path: Path, notes: Notes, *, lines: int | None = None) -> Iterator[tuple[int, Record]]:
    """Each object with its line number, from the first `lines` values or from all of them."""
    number = 0
    try:
        read_at_end = notes.bytes_read + path.stat().st_size
        for number, text in islice(_values(path, notes), lines):
            # Unzipped lines outgrow their file.
            read = notes.bytes_read + len(text)
            notes.bytes_read = read if read < read_at_end else read_at_end
            value = parse(text)
            if isinstance(value, dict):
                yield number, value
            elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
                yield number, {LIST: value}
            elif text.strip():
                notes.add(_NOT_JSON, f"{path}:{number}")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        notes.add(_DAMAGED, f"{path}:{number + 1}")
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path | str, error: OSError) -> InputError:
    return InputError(
        f"{path}: cannot be read ({error.strerror or error}). Check the path and its permissions."
    )


def parse(text: bytes) -> object:
    """None unless `text` is JSON."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return _parse_leniently(text)


def _parse_leniently(text: bytes) -> object:
    # Joining files leaves a BOM at the start of any line, and a crash can leave zero bytes there.
    text = text.lstrip(b"\0").removeprefix(codecs.BOM_UTF8)
    with suppress(MalformedRequest):
        return parse_json(text)
    # Python writes NaN and Infinity, and a line taken from an array keeps its comma.
    with suppress(MalformedRequest, ValueError, RecursionError):
        # One byte of another encoding in a command's output must not cost the call.
        line = text.rstrip(b", \r\n").decode(errors="replace")
        return parse_json(json.dumps(json.loads(line, parse_constant=lambda _: None)).encode())
    return None


def _values(path: Path, notes: Notes) -> Iterator[tuple[int, bytes]]:
    with _opened(path) as stream:
        if _DOCUMENT.match(stream.peek(1)) and not _has_a_list_a_line(path):
            number = 0
            try:
                with _opened(path) as document:
                    for number, text in split_document(_text_reader(document), MAX_LINE_BYTES):
                        yield number, text.encode(errors="replace")
            except BrokenDocument as broken:
                # A file that is broken from its first value on may be JSON lines with a bad first line.
                if number:
                    notes.add(_BROKEN, f"{path}:{broken.line}")
            if number:
                return
        for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), 1):
            if len(line) <= MAX_LINE_BYTES:
                yield number, line
                continue
            notes.add(_TOO_LONG, f"{path}:{number}")
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(2**20)
            yield number, b""


def _has_a_list_a_line(path: Path) -> bool:
    with _opened(path) as stream:
        filled = filter(bytes.strip, iter(partial(stream.readline, MAX_LINE_BYTES), b""))
        first = next(filled)
        list_a_line = first.endswith(b"\n") and first.rstrip().endswith(b"]") and any(filled)
        return bool(list_a_line and parse(first))


def _text_reader(stream: Stream) -> Callable[[int], str]:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def read(size: int) -> str:
        # `read1` hands over what precedes a cut in a gzip file; `read` would raise and drop it.
        data = bytearray()
        try:
            while len(data) < size and (piece := stream.read1(size - len(data))):
                data += piece
        except EOFError:
            if not data:
                raise
        return decoder.decode(data)

    return read


class _Utf16(io.RawIOBase):
    """UTF-16 as UTF-8."""

    def __init__(self, stream: Stream) -> None:
        self._text = io.TextIOWrapper(stream, encoding="utf-16", errors="replace")
        self._ready = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._ready = self._ready or self._text.read(len(buffer)).encode()
        data, self._ready = self._ready[: len(buffer)], self._ready[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._text.close()
        super().close()


@contextmanager
def _opened(path: Path) -> Iterator[Stream]:
    """The file's content as UTF-8."""
    with ExitStack() as stack:
        stream = cast(Stream, stack.enter_context(path.open("rb", buffering=_BUFFER_BYTES)))
        if stream.peek(2).startswith(_GZIP_MAGIC):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        start = stream.peek(3)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            stream = stack.enter_context(io.BufferedReader(_Utf16(stream)))
        elif start.startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        yield stream
