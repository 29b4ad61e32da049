"""What a team says of a tool's failures: which exceptions are its answers, and which results are failures."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Self

from netlift._shared.log import report_failure

Expected = type[BaseException] | Collection[type[BaseException]]
Failed = Callable[[Any], object]


class Expectations(NamedTuple):
    expected: tuple[type[BaseException], ...] = ()
    failed: Failed | None = None

    @classmethod
    def checked(cls, expected: Expected, failed: Failed | None) -> Self:
        classes = tuple(expected) if isinstance(expected, tuple | list | set | frozenset) else (expected,)
        for one in classes:
            if not (isinstance(one, type) and issubclass(one, BaseException)):
                what = one.__name__ if isinstance(one, type) else f"a value of type {type(one).__name__}"
                raise ValueError(f"expected must be an exception class or a tuple of them, not {what}")
        if failed is not None and not _takes_a_result(failed):
            raise ValueError(
                "failed must be a plain function that takes the tool's result, "
                'such as lambda result: "error" in result'
            )
        return cls(classes, failed)

    def over(self, earlier: Self) -> Self:
        return type(self)(self.expected + earlier.expected, self.failed or earlier.failed)

    def covers(self, error: BaseException) -> bool:
        """A group, as from a `TaskGroup`, is expected if all its members are."""
        if isinstance(error, self.expected):
            return True
        return isinstance(error, BaseExceptionGroup) and all(map(self.covers, error.exceptions))

    def verdict_on(self, result: object, tool: str) -> bool | None:
        """Whether the call failed. None leaves that to the defaults."""
        try:
            return None if self.failed is None else bool(self.failed(result))
        except Exception as error:
            report_failure(f"apply failed= to a result of {tool}(), so the defaults judged it", error)
            return None


NONE = Expectations()


def _takes_a_result(failed: object) -> bool:
    """A coroutine, a generator and an exception are all true, so each would fail every call."""
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if not callable(failed) or any(is_lazy(failed) for is_lazy in lazy):
        return False
    if isinstance(failed, type) and issubclass(failed, BaseException):
        return False
    try:
        inspect.signature(failed).bind(None)
    except TypeError:
        return False
    except ValueError:
        pass  # Some built-ins have no signature.
    return True
