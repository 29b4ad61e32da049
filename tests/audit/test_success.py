from dataclasses import replace

import numpy as np
import pytest

from netlift_estimator._audit.labels import AuditedSession, AuditedTask
from netlift_estimator._audit.success import true_success
from netlift_estimator._model.table import tables_of
from simulation.outcomes import SCORE_PER_SUCCESS, World, draw

SAMPLE = draw(World(sessions=4000, users=800, effects=(0.05, -0.05)), 0)
ROWS = [
    replace(row, task_scores=tuple(scores[~np.isnan(scores)]))
    for row, scores in zip(SAMPLE.rows(), SAMPLE.task_score, strict=True)
]


def audited(count, labels=SAMPLE.task_success):
    tasks = [tuple(AuditedTask((n,), bool(each)) for n, each in enumerate(row)) for row in labels[:count]]
    return [AuditedSession("simulated", ROWS[at].id, 0.1, each, ()) for at, each in enumerate(tasks)]


def test_the_effect_on_true_success_is_recovered():
    (found,) = true_success(audited(300), tables_of(ROWS))
    assert abs(found.separation.value - SCORE_PER_SUCCESS) < found.separation.margin < 0.06
    best = found.effects[0]
    assert best.on_score < best.lower < 0.05 / SCORE_PER_SUCCESS < best.upper


@pytest.mark.parametrize(
    ("labels", "code", "words"),
    [
        (audited(299), "few_labels", "for 1 more"),
        (audited(300, np.ones((300, 3))), "few_labels", "0 sessions have a task that failed"),
        (audited(300, np.random.default_rng(0).integers(2, size=(300, 3))), "weak_signals", "needs 0.2"),
    ],
)
def test_labels_that_cannot_carry_it_are_refused(labels, code, words):
    (found,) = true_success(labels, tables_of(ROWS))
    assert (found.refusal, found.effects) == (code, [])
    assert words in found.refused


def test_unequal_silence_is_refused():
    quiet = {"model-0": 0.5, "model-1": 1.0}
    rows = [
        replace(
            row,
            outcomes=row.outcomes | {"silent": row.outcomes["silent"] * quiet[row.assignments["model"].arm]},
        )
        for row in ROWS
    ]
    assert true_success(audited(300), tables_of(rows))[0].refusal == "unequal_silence"


def test_an_earlier_test_is_left_out():
    def in_test(row, name, **changes):
        arm = replace(row.assignments["model"], experiment=name)
        return replace(row, assignments={"model": arm}, **changes)

    now = [in_test(row, "december", start=1e6 + at) for at, row in enumerate(ROWS)]
    before = [
        in_test(
            row,
            "november",
            id=f"old{at}",
            start=at,
            outcomes=row.outcomes | {"score": 1 - row.outcomes["score"]},
        )
        for at, row in enumerate(ROWS)
    ]
    [alone], [both] = (true_success(audited(300), tables_of(rows)) for rows in (now, before + now))
    assert both.effects == alone.effects != []
