"""Scores `netlift.classify_failure` on labelled shell failures, beside a keyword baseline.

python -m training.faults shell_failures.model-labelled.jsonl [--part held-out]
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, get_args

from scipy.stats import binomtest

import netlift
from netlift._shared.shell.faults import Fault

# The rules were written with this owner's rows in view, and no other's.
DEVELOPMENT_OWNER = "entireio"
_KEYWORDS = {
    "cancelled": ("interrupted",),
    "environment": ("network", "connect", "resolve", "timed out", "rate limit", "no space", "not permitted"),
    "model": ("not found", "no such file", "syntax", "usage", "unknown", "invalid", "denied", "fatal"),
}


class Row(NamedTuple):
    command: str
    exit_code: int
    output: str
    fault: str
    source: str

    @property
    def part(self) -> str:
        return "development" if self.source.partition("/")[0] == DEVELOPMENT_OWNER else "held-out"


def read(path: Path, part: str) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        rows = [Row(*(fields[name] for name in Row._fields)) for fields in map(json.loads, lines)]
    return [row for row in rows if row.part == part]


def by_rules(row: Row) -> str:
    return netlift.classify_failure(row.command, row.exit_code, row.output).fault


def by_keywords(row: Row) -> str:
    text = row.output.lower()
    return next((fault for fault, words in _KEYWORDS.items() if any(w in text for w in words)), "expected")


def report(rows: list[Row], classify: Callable[[Row], str]) -> str:
    pairs = [(row.fault, classify(row)) for row in rows]
    right = sum(label == guess for label, guess in pairs)
    low, high = binomtest(right, len(rows)).proportion_ci(method="wilson")
    lines = [f"accuracy {right}/{len(rows)} = {right / len(rows):.3f} (95% Wilson {low:.3f} to {high:.3f})"]
    for fault in get_args(Fault):
        hits = pairs.count((fault, fault))
        guessed = sum(guess == fault for _, guess in pairs)
        labelled = sum(label == fault for label, _ in pairs)
        lines.append(f"  {fault:<12} precision {hits}/{guessed}  recall {hits}/{labelled}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--part", choices=("development", "held-out"), default="development")
    arguments = parser.parse_args()
    rows = read(arguments.labels, arguments.part)
    if not rows:
        parser.error(f"{arguments.labels} has no {arguments.part} rows")
    print("rules:", report(rows, by_rules))
    print("keywords:", report(rows, by_keywords))


if __name__ == "__main__":
    main()
