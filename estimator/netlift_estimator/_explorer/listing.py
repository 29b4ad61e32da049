"""The rows of a list of sessions."""

import math
from collections import Counter
from typing import NamedTuple

from netlift_estimator._explorer.catalogue import Catalogue
from netlift_estimator._explorer.filters import named
from netlift_estimator._explorer.source import Source, View
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT, cost
from netlift_estimator._stats.study import Ints

PAGE = 50
_OPENING = 140


class Entry(NamedTuple):
    agent: str
    id: str
    user: str | None
    start: float | None
    arms: list[str]
    opening: str | None
    """Of the first message."""
    score: float | None
    cost: float | None
    outcomes: dict[str, int]
    """How many tasks had each."""
    failures: list[str]
    headline: str
    """The team's own outcome, where that is the headline."""


def listed(source: Source, view: View, places: Ints) -> list[Entry]:
    catalogue, shown = view.catalogue, view.catalogue.sessions.take(places)
    keys, tasks = shown.keys(), shown.read(lambda some: some.troubles.tasks)
    sightings = shown.read(lambda some: some.troubles.sightings)
    texts = {
        (one.agent, one.id): next(filter(None, (turn.text for turn in one.turns)), None)
        for one in source.sessions(keys)
    }
    scores, costs = shown.outcome(NET_IMPROVEMENT.outcome), shown.outcome(cost.outcome)
    outcomes = tasks.items.map(lambda task: named(task.outcome, task.lost)).tolist()
    titles = sightings.items.manner.map(lambda each: each.pattern.title).tolist()
    failures = list(zip(sightings.items.tasks_lost.tolist(), titles, strict=True))
    return [
        Entry(
            *keys[row],
            shown.user[row],
            _known(shown.began[row]),
            [each.name for each in catalogue.columns.arms[at]],
            _opening(texts.get(keys[row])),
            _known(scores[row]),
            _known(costs[row]),
            dict(sorted(Counter(outcomes[tasks.at(row)]).items())),
            list(
                dict.fromkeys(
                    title for _, title in sorted(failures[sightings.at(row)], key=lambda each: -each[0])
                )
            ),
            _headline(catalogue, at),
        )
        for row, at in enumerate(places.tolist())
    ]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _headline(catalogue: Catalogue, at: int) -> str:
    if catalogue.own_headline is None or math.isnan(value := catalogue.headline_values[at]):
        return "–"
    return {0: "no", 1: "yes"}.get(value, "") * (catalogue.own_headline.unit == "ratio") or f"{value:.12g}"


def _opening(text: str | None) -> str | None:
    words = " ".join((text or "")[: 4 * _OPENING].split())
    return words[:_OPENING] + "…" * (len(words) > _OPENING) or None
