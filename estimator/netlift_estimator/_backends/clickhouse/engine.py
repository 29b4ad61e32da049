"""The embedded ClickHouse itself: opening it, and keeping its files sound.

chdb goes on in silence when a write fails, as on a full disk, and only counts that. The part that it was
writing is then broken, though its insert or merge seems to have worked. So the count is watched, and when
it rises the table is loaded again, which puts the parts of a broken merge back in its place.
"""

import importlib.util
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import clickhouse_connect
import orjson
from clickhouse_connect.driver.client import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError

from netlift_estimator._backends.clickhouse import mending
from netlift_estimator._backends.clickhouse.table import CREATE_TABLE, DATABASE, OLD_PARTS_SECONDS, TABLE
from netlift_estimator._model.errors import Damaged, InputError

SPANS = f"{DATABASE}.{TABLE}"
_CONFIGURATION = Path(__file__).with_name("embedded.xml")
# It has no row until a write fails.
_FAILED_WRITES = "SELECT value FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'"
_MOST_SPARE = 2

# The engine's overall limit counts Python's memory too, so a large run would make inserts fail under
# a low one. Each query is bounded instead.
_QUERY_LIMITS = {"max_memory_usage": 2 << 30, "max_threads": 2}

_WRITER_SETTINGS = {
    "async_insert": 0,
    # An import of old logs can touch any number of days, and each day is a partition.
    "max_partitions_per_insert_block": 0,
    # The rows bring the values of the columns that have formulas, so that none has to be planned.
    "insert_allow_materialized_columns": 1,
    "input_format_defaults_for_omitted_fields": 0,
    # Waking more threads costs more than they save.
    "max_threads": 1,
    "max_insert_threads": 1,
}

_CLIENT_SETTINGS = {
    # Blocks are small, because with captured content one span can be large.
    "max_block_size": 8192,
    "max_bytes_before_external_group_by": 256 << 20,
    # An erasure lists what it deletes.
    "max_query_size": 64 << 20,
    "max_ast_elements": 10**7,
    "max_expanded_ast_elements": 10**7,
}


class Engine:
    """The table under `path`, with the `columns` that it lacks added. Broken parts go to `damaged`."""

    def __init__(self, path: Path, damaged: Path, columns: Mapping[str, str]) -> None:
        self._path, self._damaged, self._columns = path.resolve(), damaged, columns
        self.writing = threading.RLock()
        """Held for any use of `writer`."""
        self._closing = threading.Event()
        self._unloaded = False
        self._spare: list[Client] = []
        self._lending = threading.Lock()
        if importlib.util.find_spec("chdb") is None:
            raise InputError(
                "The embedded store needs chdb, which has builds for Linux (glibc) and macOS only. "
                "There, it comes with netlift[estimator]: see Install in the README."
            )
        if "?" in str(self._path):
            raise InputError(f"{path.parent}: the store cannot open a path with '?' in it. Choose another.")
        try:
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            mending.drop_copied_links(self._path)
            mending.drop_mutations(self._path)
            try:
                self._open()
            except ClickHouseError:
                mending.write_definitions(self._path)
                self._open()
        except (ClickHouseError, OSError) as error:
            raise InputError(
                f"{path.parent}: the store cannot be opened. Check that its disk has room. ({error})"
            ) from error
        self._watcher = threading.Thread(target=self._watch, name="netlift-store", daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        with self._lending:
            while self._spare:
                self._spare.pop().close()
        self.writer.close()

    @contextmanager
    def client(self, verb: str) -> Iterator[Client]:
        """Each use has a client of its own, so it never holds up an insert."""
        try:
            with self._lent() as client:
                yield client
        except ClickHouseError as error:
            with suppress(ClickHouseError, OSError):
                if self.set_aside_damage():
                    raise Damaged(
                        f"{self._path.parent}: a damaged part of the store was set aside. Try again."
                    ) from error
            raise InputError(f"{self._path.parent}: the store cannot be {verb}: {error}") from error

    @contextmanager
    def confirmed(self) -> Iterator[None]:
        """Raises unless all that the block wrote reached the disk."""
        if self._unloaded:
            self._recovered()
        before = self._failed_writes
        yield
        self._recovered()
        if self._failed_writes != before:
            raise OperationalError("a write to the disk failed. Check that it has room")

    def set_aside_damage(self) -> bool:
        """Checks every part against its checksums. True if one was broken."""
        recovered = self._recovered()
        with closing(self._connect({})) as client:
            query = f"CHECK TABLE {SPANS} SETTINGS check_query_single_value_result = 0"
            checked = client.raw_query(query, fmt="JSONCompactEachRow").decode(errors="replace")
        broken = [part for part, whole, _ in map(orjson.loads, checked.splitlines()) if not whole]
        with self.writing:
            # A merge may have broken during the check, and its parts can still be had.
            if broken and not self._recovered():
                for part in broken:
                    self.writer.command(f"ALTER TABLE {SPANS} DETACH PART %(part)s", {"part": part})
                mending.move_detached(self._path, self._damaged)
        return recovered or bool(broken)

    @contextmanager
    def _lent(self) -> Iterator[Client]:
        """Connecting takes longer than most queries. A client whose use broke off is not used again."""
        with self._lending:
            client = self._spare.pop() if self._spare else None
        client = client or self._connect(_CLIENT_SETTINGS)
        with ExitStack() as ending:
            ending.callback(client.close)
            yield client
            with self._lending:
                if len(self._spare) < _MOST_SPARE and not self._closing.is_set():
                    self._spare.append(client)
                    ending.pop_all()

    def _open(self) -> None:
        self.writer = self._connect(_WRITER_SETTINGS)
        try:
            self._failed_writes = self._count_failed_writes()
            self.writer.command(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
            self.writer.command(CREATE_TABLE)
            self._prepare(unacknowledged=False)
            if self._count_failed_writes() != self._failed_writes:
                raise OperationalError("a write to the disk failed")
        except BaseException:
            self.writer.close()
            raise

    def _prepare(self, *, unacknowledged: bool) -> None:
        # Even an ALTER that changes nothing writes to the disk, which may be full.
        present = {row[0] for row in self.writer.query(f"DESCRIBE {SPANS}").result_rows}
        if added := [
            f"ADD COLUMN {name} {kind}" for name, kind in self._columns.items() if name not in present
        ]:
            self.writer.command(f"ALTER TABLE {SPANS} {', '.join(added)}")
        # An erasure that was cut short may have left it at 0.
        lifetime = f"old_parts_lifetime = {OLD_PARTS_SECONDS}"
        if lifetime not in str(self.writer.command(f"SHOW CREATE TABLE {SPANS}")):
            self.writer.command(f"ALTER TABLE {SPANS} MODIFY SETTING {lifetime}")
        self.writer.command(f"SYSTEM WAIT LOADING PARTS {SPANS}")
        active = self.writer.query(f"SELECT name FROM system.parts WHERE table = '{TABLE}' AND active")
        mending.drop_replaced(self._path, [name for (name,) in active.result_rows], unacknowledged)
        mending.move_detached(self._path, self._damaged)

    def _recovered(self) -> bool:
        """True if a write had failed. If this raises, the next call starts over."""
        with self.writing:
            if self._count_failed_writes() == self._failed_writes:
                return False
            # This ends the merges under way, so no write can fail unseen before the count is taken.
            self._unloaded = True
            self.writer.command(f"DETACH TABLE IF EXISTS {SPANS} SYNC")
            failed = self._count_failed_writes()
            mending.drop_mutations(self._path)
            try:
                self.writer.command(f"ATTACH TABLE {SPANS}")
            except ClickHouseError:
                mending.write_definitions(self._path)
                self.writer.command(f"ATTACH TABLE {SPANS}")
            self._prepare(unacknowledged=True)
            self._failed_writes, self._unloaded = failed, False
            return True

    def _count_failed_writes(self) -> int:
        return int(self.writer.raw_query(_FAILED_WRITES) or 0)

    def _watch(self) -> None:
        """Merges go on between inserts, and the parts that they replace are soon deleted."""
        while not self._closing.wait(OLD_PARTS_SECONDS / 20):
            # What fails here fails the next insert or read too, and is told there.
            with suppress(ClickHouseError, OSError):
                self._recovered()

    def _connect(self, settings: dict[str, Any]) -> Client:
        return clickhouse_connect.get_client(
            interface="chdb",
            path=str(self._path),
            settings=_QUERY_LIMITS | settings,
            chdb_options={"config-file": str(_CONFIGURATION)},
        )
