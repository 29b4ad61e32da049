"""Writes the outcome model's weights into the source tree, and prints how well scores follow the labels."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from netlift_estimator._sessions.model import Session
from netlift_estimator._sessions.outcome_model import WEIGHTS, OutcomeModel
from netlift_estimator._sessions.outcomes import outcome_of
from netlift_estimator._sessions.tasks import cut_tasks
from training.outcome_fit import fit_outcomes
from training.rows import DATA
from training.sessions import Labelled, held_out_sessions, labels_only

# The model's design was chosen without looking at these owners' sessions.
REPORT_OWNERS = frozenset({"armelhbobdad", "desplega-ai", "polecatspeaks", "stat-guy"})


class Scored(NamedTuple):
    owner: str
    labelled: float
    score: float


class Agreement(NamedTuple):
    sessions: int
    correlation: float
    lower: float
    upper: float
    """Of a 95% interval from drawing whole owners."""
    mean: float
    labelled_mean: float


def fold_models(sessions: Sequence[Labelled]) -> dict[int, OutcomeModel]:
    folds = {one.fold for one in sessions}
    return {fold: fit_outcomes([one for one in sessions if one.fold != fold]) for fold in folds}


def scored(
    sessions: Sequence[Labelled],
    models: dict[int, OutcomeModel],
    view: Callable[[Session], Session] = lambda session: session,
) -> Iterator[Scored]:
    """The sessions that have both scores, each from the model that never saw its owner."""
    for one in sessions:
        model = models[one.fold]
        endings = [outcome_of(task, model) for task in cut_tasks(view(one.session), model=model)]
        if one.score is not None and (scores := [ending.score for ending in endings if ending]):
            yield Scored(one.owner, one.score, fmean(scores))


def agreement(rows: Sequence[Scored], draws: int = 1000) -> Agreement:
    pairs = np.array([(row.score, row.labelled) for row in rows])
    owners = np.array([row.owner for row in rows])
    groups = [pairs[owners == owner] for owner in np.unique(owners)]
    picks = np.random.default_rng(0).integers(len(groups), size=(draws, len(groups)))
    drawn = [np.concatenate([groups[at] for at in pick]) for pick in picks]
    spread = [np.corrcoef(sample.T)[0, 1] for sample in drawn if np.ptp(sample, axis=0).all()]
    lower, upper = np.percentile(spread, [2.5, 97.5])
    return Agreement(len(rows), np.corrcoef(pairs.T)[0, 1], lower, upper, *pairs.mean(axis=0))


def table(sessions: Sequence[Labelled]) -> Iterator[str]:
    models = fold_models(sessions)
    logs = [one for one in sessions if one.native]
    parts = {
        "Logs of Claude Code and Codex": scored(logs, models),
        "... of owners that chose nothing": scored([s for s in logs if s.owner in REPORT_OWNERS], models),
        "... of the other owners": scored([s for s in logs if s.owner not in REPORT_OWNERS], models),
        "The same logs, with signal labels alone": scored(logs, models, labels_only),
        "Other agents, as text without calls": scored([s for s in sessions if not s.native], models),
    }
    yield "| Sessions | Count | r (95% interval) | Mean score | Labelled mean |"
    yield "|---|--:|---|--:|--:|"
    for title, rows in parts.items():
        found = agreement(list(rows))
        interval = f"{found.correlation:.2f} ({found.lower:.2f} to {found.upper:.2f})"
        yield f"| {title} | {found.sessions} | {interval} | {found.mean:.2f} | {found.labelled_mean:.2f} |"


if __name__ == "__main__":
    if not (DATA / "corpus").is_dir():
        sys.exit(f"{DATA} has no labelled sessions: set NETLIFT_TEST_DATA to the folder that holds corpus/")
    held_out = held_out_sessions()
    WEIGHTS.write_text(json.dumps(fit_outcomes(held_out)._asdict(), indent=2) + "\n")
    print("\n".join(table(held_out)))
