"""Wrapping methods of the standard library."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from netlift._shared.log import report_failure


def patch(owner: object, name: str, around: Callable[..., Any]) -> None:
    """Send calls of a method, or of a module's function, to `around(method, self, ...)`."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return around(method, *args, **kwargs)

    setattr(owner, name, patched)


def once(doing: str, install: Callable[[], None]) -> Callable[[], None]:
    """A function that runs `install` at its first call, and neither waits nor raises."""
    begun = threading.Lock()

    def first() -> None:
        if begun.acquire(blocking=False):
            try:
                install()
            except Exception as error:
                report_failure(doing, error)

    return first
