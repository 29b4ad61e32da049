"""Has Python look for cycles less often while sessions are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS = 500_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Sessions hold no cycles, and making many would set off one scan of them after another."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _OBJECTS:
        yield
        return
    gc.set_threshold(_OBJECTS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
