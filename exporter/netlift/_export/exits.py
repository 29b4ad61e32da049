"""Last work before the two ends that skip `atexit`: SIGTERM with its default action, and `os._exit`.

A plain signal handler does not do. Only the main thread can set one, and it runs only when that thread is
back in Python. A server replaces it, and later restores the default and raises the signal again, as uvicorn
does. And code that chains to the handler before its own would find one that ends the process.

So netlift stands in for the default action, unseen: `signal.signal` and `signal.getsignal` go on speaking of
SIG_DFL. `faulthandler` catches the signal, as it can be set from any thread and needs none to run Python.
What it writes wakes a watcher, which does the work and then lets the signal take its course.
"""

import _signal  # type: ignore[import-not-found]
import ctypes
import faulthandler
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from netlift._shared.log import report_failure
from netlift._tracing.patching import once, patch

# These read and set what the kernel does, from any thread. None is the default action.
_action = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_action = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)
_set_handler = _signal.signal
_forking = threading.local()


class _Guard:
    def __init__(self, work: Callable[[], object], seconds: float) -> None:
        self._work, self.seconds = work, seconds
        self.changing = threading.RLock()
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(True)
        self._writer.setblocking(False)
        self._caught_by: int | None = None
        # A container's first process takes no default action, so there is none to stand in for.
        self._catches = os.getpid() != 1
        self._watcher = threading.Thread(target=self._watch, name="netlift-sigterm", daemon=True)
        self._watcher.start()

    def catch(self) -> None:
        """Only in place of the default action."""
        with self.changing:
            if sys.platform == "win32" or not self._catches or _action(signal.SIGTERM) is not None:
                return
            if on_main := _on_main_thread():
                _set_handler(signal.SIGTERM, _hold)
            faulthandler.register(signal.SIGTERM, self._writer.fileno(), all_threads=False, chain=on_main)
            self._caught_by = _action(signal.SIGTERM)

    def let_go(self) -> None:
        if sys.platform != "win32" and (caught_by := self._caught_by) is not None:
            self._caught_by = None
            # A native library may have set a handler of its own since, and that stays.
            found = _action(signal.SIGTERM)
            faulthandler.unregister(signal.SIGTERM)
            _set_action(signal.SIGTERM, None if found == caught_by else found)

    def finish(self) -> None:
        """On a thread, as the process may be ending because it is deadlocked, or its log is."""
        worker = threading.Thread(target=self._work, name="netlift-exit", daemon=True)
        worker.start()
        worker.join(self.seconds)

    def wake(self) -> None:
        with suppress(OSError):
            self._writer.send(b"!")

    def stop(self) -> None:
        """If the signal came before this, it still ends the process."""
        with self.changing:
            self._catches = False
            self.let_go()
        with suppress(OSError):
            self._writer.shutdown(socket.SHUT_WR)
        self._watcher.join(self.seconds)
        self.close()

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _watch(self) -> None:
        with suppress(OSError):
            if self._reader.recv(1):
                try:
                    self.finish()
                finally:
                    _terminate()


_guard: _Guard | None = None
_starting = threading.Lock()


def guard(work: Callable[[], object], seconds: float) -> None:
    """From now on, `work` gets up to `seconds` before this process ends. It neither waits nor raises."""
    global _guard
    if _starting.acquire(blocking=False):
        try:
            _guard = _Guard(work, seconds)
            _patch()
            _guard.catch()
        except Exception as error:
            report_failure("prepare to send spans on SIGTERM", error)


def release() -> None:
    global _guard, _starting
    last, _guard, _starting = _guard, None, threading.Lock()
    if last is not None:
        last.stop()


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _terminate() -> None:
    # Again if need be: faulthandler puts itself back as it returns, which may be just now.
    while True:
        _set_action(signal.SIGTERM, None)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.01)


def _hold(*_: object) -> None:
    """The main thread goes no further. It does not do the work, as it may have stopped inside any lock."""
    # gevent's hub must not sleep. It goes on, and so runs the watcher.
    with suppress(Exception):
        if (found := _guard) is not None:
            found.wake()
            time.sleep(found.seconds)
        _terminate()


def _unseen(handler: object) -> object:
    return _signal.SIG_DFL if handler is _hold else handler


def _setting(method: Callable[..., object], number: int, handler: object, /) -> object:
    if number != signal.SIGTERM or (found := _guard) is None or not _on_main_thread():
        return _unseen(method(number, handler))
    with found.changing:
        found.let_go()
        try:
            return _unseen(method(number, handler))
        finally:
            found.catch()


def _exiting(method: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    try:
        if (found := _guard) is not None:
            found.finish()
            release()
    finally:
        method(*args, **kwargs)


def _before_fork() -> None:
    # Until the child has let go, its signal would wake the parent's watcher.
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _after_fork() -> None:
    if (mask := vars(_forking).pop("mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _in_child() -> None:
    global _guard, _starting
    last, _guard, _starting = _guard, None, threading.Lock()
    if last is not None:
        last.let_go()
        last.close()
    _after_fork()


def _install() -> None:
    # `signal` calls these by name, so this also reaches code that ran `from signal import signal`.
    patch(_signal, "signal", _setting)
    patch(_signal, "getsignal", lambda method, number: _unseen(method(number)))
    patch(os, "_exit", _exiting)


_patch = once("prepare to send spans before the process ends", _install)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
