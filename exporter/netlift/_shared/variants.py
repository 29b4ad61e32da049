"""The prompt variants that a file or the service lists, and which of them holds when."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

COMPONENT = "prompt."
"""Followed by the prompt's name."""
DEFAULT = "default"
"""The arm that adds nothing."""
FORMAT = 1

Key = tuple[str, str, str]
"""Agent, the prompt's name, and the hash of its default."""


class Period(NamedTuple):
    id: str
    start: float
    """Unix seconds."""
    shares: dict[str, float]
    """By arm, the incumbent first."""
    additions: dict[str, tuple[str, ...]]
    """By arm, the lines that follow the default."""


Variants = Mapping[Key, tuple[Period, ...]]


class VariantsError(Exception):
    """Its message quotes nothing of the document."""


_MALFORMED = (KeyError, TypeError, ValueError, OverflowError, RecursionError)


def parse_variants(
    text: bytes, *, agent: str | None = None, faults: list[VariantsError] | None = None
) -> Variants:
    """The variants of `agent`, or of all. A bad entry is added to `faults`, or without them raised."""
    found: dict[Key, tuple[Period, ...]] = {}
    for number, entry in enumerate(_entries(text), 1):
        try:
            if agent is None or _text(entry["agent"]) == agent:
                key = _text(entry["agent"]), _text(entry["name"]), _text(entry["default"])
                found[key] = tuple(sorted(map(_period, entry["periods"]), key=lambda period: period.start))
        except (VariantsError, *_MALFORMED) as error:
            why = (
                error if isinstance(error, VariantsError) else "a field is missing, empty or of another type"
            )
            fault = VariantsError(f"in entry {number}, {why}")
            if faults is None:
                raise fault from error
            faults.append(fault)
    return found


def document_of(variants: Variants) -> dict[str, Any]:
    """What `parse_variants` reads, as JSON values."""
    return {
        "format": FORMAT,
        "prompts": [
            {
                "agent": agent,
                "name": name,
                "default": default,
                "periods": [
                    {
                        "id": period.id,
                        "from": period.start,
                        "arms": [
                            {"name": arm, "share": share, "add": list(period.additions[arm])}
                            for arm, share in period.shares.items()
                        ],
                    }
                    for period in periods
                ],
            }
            for (agent, name, default), periods in variants.items()
        ],
    }


def _entries(text: bytes) -> list[Any]:
    try:
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise VariantsError(f"its format is not {FORMAT}")
        if not isinstance(entries := document["prompts"], list):
            raise TypeError
        return entries
    except json.JSONDecodeError as error:
        raise VariantsError(f"line {error.lineno} is not valid JSON") from error
    except _MALFORMED as error:
        raise VariantsError("it is not a list of prompt variants") from error


def _period(given: Any) -> Period:
    arms = {_text(arm["name"]): arm for arm in given["arms"]}
    shares = {name: float(arm["share"]) for name, arm in arms.items()}
    start = float(given["from"])
    if not math.isclose(sum(shares.values()), 1) or min(shares.values()) <= 0 or not math.isfinite(start):
        raise VariantsError("a period needs a time, and shares above 0 that add up to 1")
    if not all(isinstance(arm["add"], list) for arm in arms.values()):
        raise TypeError
    additions = {name: tuple(map(_text, arm["add"])) for name, arm in arms.items()}
    return Period(_text(given["id"]), start, shares, additions)


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError
    value.encode()  # JSON can spell half a character, which no model's client can send.
    return value


def period_at(periods: tuple[Period, ...], moment: float) -> Period | None:
    return next((period for period in reversed(periods) if period.start <= moment), None)
