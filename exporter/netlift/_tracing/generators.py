"""Generators that yield from inside one of netlift's `with` blocks.

A generator has no context of its own: what it sets leaks to its reader, and is gone if the next item is
asked for in another context, as Starlette does. So such a block is tied to the generator's stack frame, and
holds while that runs.
"""

import sys
from dataclasses import dataclass, field
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from opcode import opmap
from types import FrameType
from typing import Any

_YIELDS = CO_GENERATOR | CO_ASYNC_GENERATOR
_ENTERING = frozenset({"__enter__", "__aenter__", "enter_context", "enter_async_context"})
# Readers that mean the block to hold during the yield, or keep a context for the generator themselves.
_SHARING = ("_pytest.", "pytest_asyncio.", "anyio.pytest_plugin", "netlift._tracing.stream")
_RESUME = opmap["RESUME"]
_AFTER_YIELD = (1, 2)


@dataclass(slots=True, eq=False)
class Holder:
    """A running function or suspended generator, and what its open blocks hold, the innermost last."""

    python_frame: FrameType
    held: list[Any] = field(default_factory=list)

    def is_working(self) -> bool:
        """Whether it is making its next item, awaiting included, and not waiting to be asked."""
        code, last = self.python_frame.f_code.co_code, self.python_frame.f_lasti
        near = range(last, min(last + 4, len(code)), 2)
        # `dis` documents RESUME's argument. By Python's version, `f_lasti` is at it or just before.
        return not any(code[at] == _RESUME and code[at + 1] & 3 in _AFTER_YIELD for at in near)


holders: dict[FrameType, Holder] = {}


def owner(caller: FrameType | None) -> FrameType | None:
    """The generator whose `with` statement `caller` serves, if it is one that streams."""
    while caller is not None:
        if caller.f_code.co_name in _ENTERING:
            caller = caller.f_back
            continue
        if not caller.f_code.co_flags & _YIELDS:
            return None
        reader = caller.f_back
        if reader is not None and reader.f_code.co_name in _ENTERING:
            # A `contextmanager`: the block is that of whoever enters it.
            caller = reader
        elif reader is not None and str(reader.f_globals.get("__name__")).startswith(_SHARING):
            return None
        else:
            return caller
    return None


def running() -> Holder | None:
    """The innermost holder on this thread's stack."""
    caller: FrameType | None = sys._getframe(1)
    while caller is not None:
        if (holder := holders.get(caller)) is not None:
            return holder
        caller = caller.f_back
    return None
