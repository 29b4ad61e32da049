"""The data folder of `netlift serve`: its format, its one owner, its spans and its sessions.

netlift.json   the format version, and the settings that the folder was last served with
owner.lock     locked by the process that has the store open; a service writes its address in it
clickhouse/    the store, unless spans are read from a backend
ledger.sqlite  the sessions, which outlive their spans
prompts/       the history of prompt experiments, unless it is kept elsewhere
"""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING

import orjson

from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND, Span

if TYPE_CHECKING:
    from netlift_estimator._backends.clickhouse.embedded import EmbeddedStore
    from netlift_estimator._store.ledger.store import Ledger

FORMAT_VERSION = 2
"""Covers the store and the ledger."""
PROMPTS = "prompts"

_MANIFEST = "netlift.json"
_NEXT_MANIFEST = "netlift.json.new"
_LOCK = "owner.lock"
_STORE = "clickhouse"
_LEDGER = "ledger.sqlite"

# What a fresh volume, a checkout or an interrupted first start leaves in a folder that is still empty.
_HARMLESS = {_LOCK, _NEXT_MANIFEST, "lost+found", ".DS_Store", ".gitkeep", ".gitignore"}


@dataclass(frozen=True, slots=True)
class ServedSettings:
    horizon: timedelta
    window: timedelta


def is_data_folder(path: Path) -> bool:
    # Any project may have a netlift.json; only a data folder has the lock beside it.
    return os.path.isfile(path / _MANIFEST) and (  # noqa: PTH113 (Path raises where access is denied)
        os.path.exists(path / _LOCK) or os.path.isdir(path / _STORE)  # noqa: PTH110, PTH112
    )


def served_settings(path: Path) -> ServedSettings:
    file = path / _MANIFEST
    try:
        manifest = orjson.loads(file.read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has data format {manifest['format']}, and this netlift reads up to "
                f"{FORMAT_VERSION}. Upgrade netlift. The folder is unchanged."
            )
        return ServedSettings(
            horizon=timedelta(seconds=manifest["horizon_seconds"]),
            window=timedelta(seconds=manifest["window_seconds"]),
        )
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise InputError(
            f"{file} is damaged, or netlift did not write it. Restore it, or use another folder."
        ) from error


def owner_url(path: Path) -> str | None:
    """The address of the running service that owns the folder."""
    try:
        with (path / _LOCK).open(encoding="utf-8") as lock:
            # A killed service leaves its address behind, but not its lock.
            return None if try_lock(lock, exclusive=False) else lock.read().strip() or None
    except OSError:
        return None


def read_folder(path: Path, since: int | None = None) -> Iterator[Span]:
    """The spans of a folder that no service owns: all, or the whole sessions active from `since` on."""
    served_settings(path)
    with ExitStack() as stack:
        with _writing_to(path):
            stack.enter_context(_owning(path))
        if (path / _STORE).is_dir():
            yield from stack.enter_context(opened_store(path)).spans(since)


def stored_sessions(path: Path, notes: Notes, labeller: Labeller) -> list[Session]:
    """The sessions of a folder that no service owns, as its next run would have them. None is changed."""
    from netlift_estimator._store.ledger.updating import catch_up, reader

    window = served_settings(path).window
    with ExitStack() as stack:
        with _writing_to(path):
            stack.enter_context(_owning(path))
        ledger = stack.enter_context(opened_ledger(path))
        stack.enter_context(ledger.transaction(keep=False))
        last, chosen = ledger.position(), labeller.chosen is not None
        if (path / _STORE).is_dir():
            store = stack.enter_context(opened_store(path))
            # A store from before a move to another backend holds only part of what the ledger knows.
            if last is None or last.backend == store.name:
                since = last.since if last else 0
                deque(catch_up(ledger, store, since, notes, labeller, any_reader=not chosen), 0)
        if chosen and last and last.reader != reader(labeller):
            notes.add("Sessions whose spans are not in the folder keep the signals that the service found.")
        ledger.recall_remarks(max(0, time.time_ns() - int(window.total_seconds()) * SECOND), notes)
        return ledger.uncommitted_sessions()


@contextmanager
def serve_folder(path: Path, settings: ServedSettings, url: str) -> Iterator[None]:
    """Owns the folder, creating it if need be, on behalf of the service at `url`."""
    with ExitStack() as stack:
        with _writing_to(path):
            _check_usable(path)
            # Spans can hold what users typed.
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = stack.enter_context(_owning(path))
            _write_manifest(path, settings)
            print(url, file=lock, flush=True)
        yield


def _check_usable(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file. Give --data a new or empty folder.")
    if (path / _MANIFEST).exists():
        served_settings(path)
    elif any(entry.name not in _HARMLESS for entry in path.iterdir()):
        raise InputError(
            f"{path} holds other files and is not a netlift data folder. Give --data a new or empty folder."
        )


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be written to: {error.strerror}. The store needs a writable folder."
        ) from error


@contextmanager
def _owning(path: Path) -> Iterator[IO[str]]:
    with (path / _LOCK).open("a", encoding="utf-8") as lock:
        # `owner_url` holds the lock for an instant, which must not pass for an owner.
        for _ in range(10):
            if try_lock(lock, exclusive=True):
                break
            time.sleep(0.03)
        else:
            url = owner_url(path)
            owner = f"the netlift service at {url}" if url else "another netlift command"
            raise InputError(f"{path} is in use by {owner}. Stop that first, or use another folder.")
        lock.truncate(0)
        yield lock


def try_lock(file: IO[str], *, exclusive: bool) -> bool:
    try:
        import fcntl
    except ImportError:
        raise InputError("Data folders need Linux or macOS. On Windows, use WSL.") from None
    try:
        fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _write_manifest(path: Path, settings: ServedSettings) -> None:
    manifest = {
        "format": FORMAT_VERSION,
        "horizon_seconds": settings.horizon.total_seconds(),
        "window_seconds": settings.window.total_seconds(),
    }
    replace_file(path / _MANIFEST, orjson.dumps(manifest, option=orjson.OPT_INDENT_2) + b"\n")


def replace_file(path: Path, content: bytes) -> None:
    """A crash leaves the old content or the new."""
    new = path.with_name(f"{path.name}.new")
    with new.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    new.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def opened_ledger(path: Path) -> "closing[Ledger]":
    """For whoever owns the folder, as is `opened_store`."""
    from netlift_estimator._store.ledger.store import Ledger

    return closing(Ledger(path / _LEDGER))


def opened_store(path: Path) -> "closing[EmbeddedStore]":
    # Reading files must not pay for these imports.
    from netlift_estimator._backends.clickhouse.embedded import EmbeddedStore

    return closing(EmbeddedStore(path / _STORE))
