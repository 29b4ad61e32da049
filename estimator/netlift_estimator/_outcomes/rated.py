"""Ratings as columns of the session table, how well the measures agree, and which an estimate may rest on."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.ratings import JUDGE, LABELS, OUTCOME, SCORE, Rater, Rating, in_words
from netlift_estimator._model.results import Agreement
from netlift_estimator._model.table import Floats, SessionTable
from netlift_estimator._model.team import key_of

RATED, CHANCE = "rated:", "chance:"
"""Each starts the name of a measure's column. A session that was drawn in vain has only a chance."""
FEWEST_PAIRS = 30
_SOME_AGREEMENT = 0.1
_NOTABLE_UNRATED = 0.1


def columns_of(ratings: Mapping[Rater, Rating]) -> dict[str, float]:
    done = {rater: each for rater, each in ratings.items() if each.complete}
    scores = {RATED + rater: score for rater, each in done.items() if (score := each.score) is not None}
    return scores | {CHANCE + rater: each.chance for rater, each in done.items()}


def values_of(table: SessionTable, measure: str) -> Floats:
    return table.outcome(SCORE if measure == SCORE else RATED + measure)


def with_truth(table: SessionTable, name: str | None, values: Floats | None) -> SessionTable:
    """With a team's outcome as the best measure, in place of any other that was."""
    own = (RATED + OUTCOME, CHANCE + OUTCOME)
    new = {own[0] + name: values, own[1] + name: np.ones(len(table))} if name and values is not None else {}
    return table.with_outcomes(new, without=own)


def measures_in(table: SessionTable) -> list[str]:
    """Those that it has beside the score, the best first."""
    found = [name.removeprefix(CHANCE) for name in table.outcomes if name.startswith(CHANCE)]
    return sorted(found, key=lambda measure: (measure == JUDGE, measure == LABELS))


def check_measure(asked: str, tables: Sequence[SessionTable]) -> None:
    have = {measure for table in tables for measure in measures_in(table)}
    if key_of(asked) in (JUDGE, LABELS) and key_of(asked) not in have:
        cure = "Run netlift judge on them" if key_of(asked) == JUDGE else "Label some in the explorer"
        raise InputError(f"--measure {asked}: none of these sessions has been rated so. {cure} first.")
    if key_of(asked) not in (SCORE, JUDGE, LABELS) and not any(each.startswith(OUTCOME) for each in have):
        raise InputError(
            f"--measure {asked}: write score, judge, labels, or an outcome that these sessions have, whose "
            "values lie from 0 to 1 with a known direction."
        )


def agreements(table: SessionTable) -> list[Agreement]:
    return agreements_among(
        table.agent, {each: values_of(table, each) for each in [*measures_in(table), SCORE]}
    )


def agreements_among(agent: str, measures: Mapping[str, Floats]) -> list[Agreement]:
    """Of each measure with each cheaper one. They are given with the best first."""
    return [
        _agreement(agent, better, cheaper, one[both], other[both])
        for (better, one), (cheaper, other) in combinations(measures.items(), 2)
        if (both := ~np.isnan(one + other)).any()
    ]


def _agreement(agent: str, better: str, cheaper: str, one: Floats, other: Floats) -> Agreement:
    """Pearson's r with Fisher's interval. A measure that never varies follows nothing."""
    found = Agreement(agent, better, cheaper, len(one), float(one.mean()), float(other.mean()))
    if len(one) < 10 or not np.ptp(one):
        return found
    r = float(np.corrcoef(one, other)[0, 1]) if np.ptp(other) else 0.0
    centre, margin = math.atanh(min(max(r, -0.9999), 0.9999)), 1.96 / math.sqrt(len(one) - 3)
    return replace(found, r=r, lower=math.tanh(centre - margin), upper=math.tanh(centre + margin))


def vetted(table: SessionTable, asked: str | None) -> tuple[SessionTable, list[str]]:
    """With the measures that estimates may rest on, up to the one `asked` for, and warnings."""
    measures = measures_in(table)
    said: list[str] = []
    if asked in (SCORE, JUDGE):
        measures = [each for each in measures if each == asked]
    if JUDGE in measures:
        doubt, usable = _doubt_about_judge(table)
        if not usable and asked != JUDGE:
            measures.remove(JUDGE)
            doubt += " It is not used."
        said += filter(None, [doubt, *(_unjudged(table) if JUDGE in measures else ())])
    return replace(table, measures=tuple(measures)), [f"{table.agent}: {each}" for each in said]


def _doubt_about_judge(table: SessionTable) -> tuple[str, bool]:
    """And whether it may be used all the same."""
    known = [each for each in agreements(table) if each.sessions >= FEWEST_PAIRS]
    judged = values_of(table, JUDGE)[~np.isnan(values_of(table, JUDGE))]
    check = next((each for each in known if each.cheaper == JUDGE and each.r is not None), None)
    if check:
        rival = next((each for each in known if (each.better, each.cheaper) == (check.better, SCORE)), None)
        if not _follows(check):
            return f"The judge is unreliable: it hardly follows {_against(check, check.better)}.", False
        if rival and (rival.r or 0) > (check.upper or 0):
            worse = f"The judge follows {_against(check, check.better)} less well than the score does"
            return f"{worse} (r = {rival.r:.2f}).", False
        return "", True
    cure = f"Label {FEWEST_PAIRS} sessions in the explorer to tell"
    if len(judged) >= FEWEST_PAIRS and not np.ptp(judged):
        return f"The judge is unreliable: it gave all {len(judged):,} sessions the same result.", False
    check = next((each for each in known if (each.better, each.cheaper) == (JUDGE, SCORE)), None)
    if check is None or not np.ptp(values_of(table, SCORE)[~np.isnan(values_of(table, SCORE))]):
        return f"Nothing has checked the judge yet. {cure} how far to trust it.", True
    if not _follows(check):
        return (
            f"The judge may be unreliable: it hardly follows {_against(check, SCORE)}. {cure} which errs.",
            False,
        )
    return "", True


def _follows(check: Agreement) -> bool:
    return (check.lower or 0) > _SOME_AGREEMENT


def _against(check: Agreement, other: str) -> str:
    figures = f"r = {check.r or 0:.2f}, {check.lower or 0:.2f} to {check.upper or 0:.2f}"
    return f"{in_words(other)} ({figures}, on {check.sessions:,} sessions)"


def _unjudged(table: SessionTable) -> Iterator[str]:
    drawn = ~np.isnan(table.outcome(CHANCE + JUDGE))
    if (lacking := int(np.isnan(values_of(table, JUDGE)[drawn]).sum())) > _NOTABLE_UNRATED * drawn.sum():
        yield (
            f"The judge failed to answer or could not tell for {lacking:,} of {int(drawn.sum()):,} sessions. "
            "They are taken to be like the others of their score."
        )
