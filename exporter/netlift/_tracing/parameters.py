"""A call's arguments by name, without the cost of binding a signature."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

# Frameworks fill these in; the model and the user do not.
_PLUMBING = frozenset({"self", "cls", "ctx", "run_context", "tool_context", "run_manager", "runtime"})


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # An annotation may name a class that is not defined yet.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


class Parameters:
    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            declared = list(_signature(function).parameters.values())
        except (TypeError, ValueError):
            declared = []
        self.names = frozenset(parameter.name for parameter in declared)
        self.open_ended = not declared or any(p.kind is p.VAR_KEYWORD for p in declared)
        self._positional = tuple(
            p.name for p in declared if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        )
        self._plumbing = tuple(self.names & _PLUMBING)

    def given(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(self._positional, args, strict=False))
        if kwargs:
            named.update(kwargs)
        if len(args) > len(self._positional):
            named["args"] = args[len(self._positional) :]
        for name in self._plumbing:
            named.pop(name, None)
        return named

    def check(self, option: str, choice: object) -> None:
        if isinstance(choice, str) and choice not in self.names and not self.open_ended:
            raise ValueError(
                f"{option}={choice!r} names none of the parameters: {', '.join(sorted(self.names))}"
            )


def name_of(function: object) -> str:
    inner = getattr(function, "func", function)
    return str(getattr(inner, "__name__", type(inner).__name__))
