"""A team's own outcomes as columns of the session table, and as metrics."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.lists import first_few
from netlift_estimator._model.metric import Metric, given_as
from netlift_estimator._model.ratings import JUDGE, LABELS, SCORE
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.table import Floats, SessionTable
from netlift_estimator._model.team import (
    MOST_OUTCOMES,
    BySession,
    Given,
    Meaning,
    OutcomeSettings,
    key_of,
    nearest,
)
from netlift_estimator._model.units import described
from netlift_estimator._outcomes.metrics import METRICS, NET_IMPROVEMENT
from netlift_estimator._outcomes.rated import vetted, with_truth

COLUMN = "outcome:"
"""Starts the name of an outcome's column."""
PREFIX = "team_"
"""Starts the metric of an outcome that is named as a built-in metric is."""

_NAMES_SHOWN = 10
_MANY_LATE = 0.1

_Values = dict[str, dict[int, Given]]
"""One outcome's, by agent and row."""


@dataclass(frozen=True, slots=True)
class Team:
    """What the outcomes' columns were made from, so that other settings can make them again."""

    given: BySession = field(default_factory=dict)
    settings: OutcomeSettings = field(default_factory=OutcomeSettings)
    now: int = field(default=0, compare=False)
    warnings: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Measured:
    tables: list[SessionTable]
    metrics: list[Metric]
    headline: str
    warnings: list[str]


def measured(tables: Sequence[SessionTable], built_in: Sequence[Metric], team: Team) -> Measured:
    """The tables with a column for each outcome that their agent has, in place of any that they had."""
    settings, values = team.settings, _values(tables, team)
    own = built_in_named(settings.headline or NET_IMPROVEMENT.name, built_in)
    lead = None if own else _outcome_named(settings.headline or "", [*values, *settings.meanings])
    counts = {name: sum(map(len, each.values())) for name, each in values.items()}
    ranked = sorted(
        {*values, *filter(None, [lead])},
        key=lambda name: (name != lead, name not in settings.meanings, -counts.get(name, 0), name),
    )
    names = sorted(ranked[:MOST_OUTCOMES], key=str.casefold)
    metrics = {name: _metric(name, values.get(name, {}), settings.meaning(name), names) for name in names}
    columns = _Columns({name: values.get(name, {}) for name in names}, settings, team.now)
    tables = list(map(columns.on, tables))
    warnings = [*columns.warnings(), *_about_names(metrics, ranked[MOST_OUTCOMES:])]
    if lead and lead not in values:
        seen = f" The outcomes seen are {_listed(list(values))}." if values else ""
        warnings.append(f"The headline is the outcome {lead}, which no session has yet.{seen}")
    headline = own.name if own else metrics[lead or ""].name
    tables, said = _with_measures(tables, settings.measure, metrics)
    warnings += said
    return Measured(tables, [*built_in, *metrics.values()], headline, warnings)


def _with_measures(
    tables: Sequence[SessionTable], asked: str | None, metrics: Mapping[str, Metric]
) -> tuple[list[SessionTable], list[str]]:
    built_in = next((each for each in (SCORE, JUDGE, LABELS) if key_of(asked or "") == each), None)
    name = None if built_in or not asked else _outcome_named(asked, list(metrics))
    truth, said = metrics.get(name or ""), []
    if name and not (truth and truth.unit == "ratio" and truth.better):
        cure = "Its values must lie from 0 to 1, with a known direction." if truth else "No session has it."
        said.append(f"The measure is the outcome {name}, which cannot correct the score. {cure}")
        truth = None
    found = []
    for table in tables:
        values = table.outcomes.get(truth.outcome) if truth else None
        if values is not None and truth and truth.sign < 0:
            values = 1 - values
        table, warnings = vetted(with_truth(table, name, values), built_in)
        found.append(table)
        said += warnings
    return found, said


def built_in_named(name: str, metrics: Sequence[Metric] = ()) -> Metric | None:
    """Raises `InputError` for one that cannot be the headline."""
    found = next((each for each in metrics or METRICS.values() if key_of(each.name) == key_of(name)), None)
    if found and found.kind == "quantile":
        raise InputError(f"{found.name} only describes each arm's turns, so it cannot be the headline.")
    return found


def check_known(name: str, built_in: Sequence[Metric], outcomes: Sequence[str], column: str | None) -> None:
    """For a headline that must exist already. `column` is a table's own outcome."""
    if built_in_named(name, built_in) or _outcome_named(name, outcomes) in outcomes:
        return
    outcomes = [*outcomes, *filter(None, [column])]
    known = [*outcomes, *(each.name for each in built_in if each.kind != "quantile")]
    own = (
        f"Your own outcomes are {_listed(outcomes)}."
        if outcomes
        else "No session has an outcome of your own."
    )
    raise InputError(f"No metric or outcome is named {name[:80]!r}. {nearest(name, known)} {own}")


def _outcome_named(name: str, outcomes: Sequence[str]) -> str:
    by_key = {key_of(each): each for each in reversed(outcomes)}
    key = key_of(name)
    bare = key.removeprefix(key_of(PREFIX))
    return by_key.get(key) or (by_key.get(bare, name) if _is_built_in(bare) else name)


def _is_built_in(name: str) -> bool:
    return key_of(name) in map(key_of, METRICS)


def _values(tables: Sequence[SessionTable], team: Team) -> dict[str, _Values]:
    """Under one spelling of each name: that of the settings, or else the commonest."""
    key = cache(key_of)
    spellings: Counter[str] = Counter()
    found: dict[str, _Values] = defaultdict(lambda: defaultdict(dict))
    for table in tables if team.given else ():
        for at, id in enumerate(table.id.tolist()):
            for name, given in team.given.get((table.agent, id), {}).items():
                spellings[name] += 1
                rows = found[key(name)][table.agent]
                rows[at] = max(given, rows.get(at, given))
    order = [*sorted(spellings, key=lambda name: (spellings[name], name)), *team.settings.meanings]
    usual = {key(name): name for name in order}
    return {usual[each]: dict(values) for each, values in found.items()}


def _metric(name: str, values: _Values, meaning: Meaning, others: Sequence[str]) -> Metric:
    numbers = {meaning.absent or 0, *(each.value for rows in values.values() for each in rows.values())}
    shown = name
    while _is_built_in(shown) or (shown != name and key_of(shown) in map(key_of, others)):
        shown = PREFIX + shown
    description = f"Expected value of the team's own outcome {name}."
    metric = Metric(
        shown, shown, "level", description, given_as(COLUMN + name), group="team", wait=meaning.wait_seconds
    )
    return described(metric, numbers, meaning.unit, meaning.better)


class _Columns:
    """A value counts however late it came. One that came early counts only once the wait is over."""

    def __init__(self, values: Mapping[str, _Values], settings: OutcomeSettings, now: int) -> None:
        self._values, self._settings, self._now = values, settings, now
        self._unripe: Counter[str] = Counter()
        self._late: Counter[str] = Counter()

    def on(self, table: SessionTable) -> SessionTable:
        new = {
            COLUMN + name: self._column(table, name, values[table.agent])
            for name, values in self._values.items()
            if table.agent in values
        }
        return table.with_outcomes(new, without=(COLUMN,))

    def warnings(self) -> Iterator[str]:
        waits = [
            f"{count:,} for {name} ({_written(self._settings.meaning(name).wait_seconds)})"
            for name, count in self._unripe.items()
            if count
        ]
        if waits:
            yield f"Sessions younger than an outcome's wait do not count for it yet: {', '.join(waits)}."
        for name, late in self._late.items():
            if late > _MANY_LATE * (count := sum(map(len, self._values[name].values()))):
                yield (
                    f"{late:,} of the {count:,} values of {name} were given over a day after its wait. They "
                    "count, so older sessions have had longer to get one. Lengthen the wait."
                )

    def _column(self, table: SessionTable, name: str, values: dict[int, Given]) -> Floats:
        meaning, rows = self._settings.meaning(name), list(values)
        column = np.full(len(table), math.nan if meaning.absent is None else meaning.absent)
        column[rows] = [each.value for each in values.values()]
        if meaning.wait_seconds:
            # A session without a date has no age, and counts.
            due = np.where(table.start >= 1, table.start + meaning.wait_seconds, math.nan)
            unripe = due > self._now / SECOND
            column[unripe] = math.nan
            self._unripe[name] += int(unripe.sum())
            # A file's values stand at the end of time, as they replace all others.
            times = np.array([each.time / SECOND for each in values.values()])
            self._late[name] += int(((times > due[rows] + 86400) & (times <= self._now / SECOND)).sum())
        return column


def _about_names(metrics: Mapping[str, Metric], left_out: Sequence[str]) -> Iterator[str]:
    for name, metric in metrics.items():
        if metric.name != name:
            yield f"The outcome {name} is shown as {metric.name}, as a built-in metric has its name."
    if left_out:
        yield (
            f"Only {MOST_OUTCOMES} outcomes are estimated: those with settings, then the commonest. "
            f"Left out: {_listed(left_out)}."
        )


def _listed(names: Sequence[str]) -> str:
    return first_few(sorted(names), _NAMES_SHOWN)


def _written(seconds: float) -> str:
    units = ((86400, "d"), (3600, "h"), (60, "m"))
    size, unit = next((each for each in units if not seconds % each[0]), (1, "s"))
    return f"{seconds / size:g}{unit}"
