"""Results go to stdout, warnings to stderr."""

import json
import sys
from collections.abc import Iterable

from netlift_estimator._views.console import printable


def print_json(value: object, *, indent: int | None = None) -> None:
    # ASCII only, so that no byte of a user's text is a control character to the terminal.
    print(json.dumps(value, indent=indent, allow_nan=False))


def print_warnings(warnings: Iterable[str]) -> None:
    sys.stdout.flush()
    for warning in warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)
