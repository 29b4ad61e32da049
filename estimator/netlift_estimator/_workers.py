"""Runs one function on many parts: in this process, on this machine's cores, or on a Dask cluster."""

import os
import re
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

from netlift_estimator._model.code import code_digest
from netlift_estimator._model.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

P = TypeVar("P")
R = TypeVar("R")

MOST_BY_DEFAULT = 8
"""Beyond that, the one process that enters the results is the limit."""
FEWEST_PARTS = 5
"""For processes to save more time than they take to start."""
CLUSTER_PATIENCE = 30
"""Seconds to wait for the scheduler, and for a worker while it has none."""
_CONNECT_SECONDS = 5


@runtime_checkable
class Portable(Protocol):
    def portable(self) -> Any:
        """Its equal that another process can use, or None if there is none."""


@dataclass(frozen=True, slots=True)
class _Pool:
    executor: Executor
    size: Callable[[], int]


@dataclass(frozen=True, slots=True)
class Workers:
    """Processes last for one `map`, so an idle service has none."""

    count: int | None = 1
    """None for one to a core."""
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.cluster is not None:
            _check_cluster(self.cluster, self.count)

    def map(
        self,
        function: Callable[[Any], R],
        parts: Iterable[P],
        check: Callable[[], None] = lambda: None,
        here: Callable[[P], R] | None = None,
    ) -> Iterator[tuple[P, R]]:
        """Each part with its result, in order. Only `Portable` parts leave. `check` may raise to give up.

        `here` stands in for `function` on the parts that stay in this process.
        """
        here = here or function
        rest, fewest = iter(parts), 1 if self.cluster else FEWEST_PARTS
        first = list(islice(rest, 1))
        if (
            spread := bool(first)
            and isinstance(first[0], Portable)
            and bool(self.cluster or self._cores() > 1)
        ):
            first += islice(rest, fewest - 1)
            spread = len(first) == fewest
        parts = chain(iter(first), rest)
        del first
        if not spread:
            for part in parts:
                check()
                yield part, here(part)
            return
        with _on_cluster(self.cluster, check) if self.cluster else _on_cores(self._cores()) as pool:
            pending: deque[tuple[P, Future[R] | None]] = deque()
            while True:
                # Few are under way, as each result waits in memory for its turn.
                for part in islice(parts, max(0, pool.size() + 2 - len(pending))):
                    sent = part.portable() if isinstance(part, Portable) else None
                    pending.append(
                        (
                            part,
                            None
                            if sent is None
                            else pool.executor.submit(_run, code_digest(), function, sent),
                        )
                    )
                if not pending:
                    return
                part, future = pending.popleft()
                check()
                yield part, here(part) if future is None else _awaited(future, pool, check)

    def _cores(self) -> int:
        if self.count is not None:
            return self.count
        from loky import cpu_count

        return min(int(cpu_count()), MOST_BY_DEFAULT)


IN_PROCESS = Workers()


def _run(digest: str, function: Callable[[Any], R], part: object) -> R:
    if digest != code_digest():
        raise InputError(
            "A worker has another build of netlift or of genai-prices, and would give other figures. "
            "Install the same ones everywhere, and restart."
        )
    return function(part)


def _awaited(future: Future[R], pool: _Pool, check: Callable[[], None]) -> R:
    staffed = time.monotonic()
    while not wait([future], 0.5).done:
        check()
        if pool.size():
            staffed = time.monotonic()
        elif time.monotonic() > staffed + CLUSTER_PATIENCE:
            raise InputError("The cluster has no worker. Start one with `dask worker ADDRESS --nthreads 1`.")
    return future.result()


@contextmanager
def _on_cores(count: int) -> Iterator[_Pool]:
    # Unlike the standard library's, these workers do not run the user's main script again.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    executor = ProcessPoolExecutor(
        count, initializer=_follow, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"}
    )
    try:
        yield _Pool(executor, lambda: count)
    except BrokenProcessPool as error:
        raise InputError(
            "A worker process ended, perhaps for want of memory. Give --workers a smaller number."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and ends with it even if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _check_cluster(address: str, count: int | None) -> None:
    if count is not None:
        raise InputError("--workers counts local processes, and a cluster has its own. Give one of the two.")
    if not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}/?", address):
        raise InputError("--cluster is the address of a Dask scheduler, such as tcp://scheduler:8786.")
    if find_spec("distributed") is None:
        raise InputError(
            "--cluster needs Dask, which comes with netlift[cluster]. See Install in the README."
        )


def _client(address: str, check: Callable[[], None]) -> "Client":
    from distributed import Client

    deadline = time.monotonic() + CLUSTER_PATIENCE
    while True:
        check()
        try:
            return Client(address.rstrip("/"), timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            if not isinstance(error, OSError) or time.monotonic() > deadline:
                raise InputError(f"The Dask scheduler at {address} cannot be reached: {error}") from None


@contextmanager
def _on_cluster(address: str, check: Callable[[], None]) -> Iterator[_Pool]:
    from distributed import KilledWorker

    client = _client(address, check)
    try:
        yield _Pool(client.get_executor(pure=False), lambda: sum(client.nthreads().values()))
    except KilledWorker:
        raise InputError("One part ended several of the cluster's workers. Give them more memory.") from None
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"The cluster could not load its task ({type(error).__name__}). Install the same "
            "netlift[cluster] on the scheduler and on each worker."
        ) from error
    except (CancelledError, OSError) as error:
        raise InputError(f"The Dask scheduler at {address} was lost ({type(error).__name__}).") from None
    finally:
        client.close()
