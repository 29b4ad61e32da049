"""Agreement with other people's results. The packages come from the `validation` dependency group."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from simulation.outcomes import World, draw
from tests.support.analysis import report_on
from tests.validation.accuracy import compared, expect, headlines

pytestmark = pytest.mark.validation


def test_quitting_smoking_adds_the_weight_that_hernan_and_robins_found():
    """Causal Inference: What If, chapter 12: 3.4 kg (2.4 to 4.5), with these covariates."""
    from causaldata import nhefs_complete

    people = nhefs_complete.load_pandas().data.to_dict("records")
    categories = ("sex", "race", "education", "exercise", "active")
    numbers = ("age", "smokeintensity", "smokeyrs", "wt71")
    features = [
        {name: str(person[name]) for name in categories}
        | {f"{name}^{power}": float(person[name]) ** power for name in numbers for power in (1, 2)}
        for person in people
    ]
    found = []
    for split in range(40):
        # Folds follow a hash of the id, so other ids give another split.
        rows = [
            SessionRow(
                agent="nhefs",
                id=f"{split}-{at}",
                assignments={"smoking": Assignment("quit" if person["qsmk"] else "went on")},
                outcomes={"score": float(person["wt82_71"])},
                features=features[at],
            )
            for at, person in enumerate(people)
        ]
        quit, _ = headlines(report_on(rows, metrics=[NET_IMPROVEMENT]))
        assert (quit.arm, quit.refused) == ("quit", None)
        found.append((quit.value, quit.lower, quit.upper))
    # Each of two arms lies half their gap from the average.
    gain, lower, upper = 2 * np.median(found, axis=0)
    expect(
        "NHEFS, kg (median of 40 splits)",
        ("weight gain", gain, ">=", 3.2, "<=", 3.7),
        ("lower limit", lower, ">=", 2.2, "<=", 2.6),
        ("upper limit", upper, ">=", 4.3, "<=", 4.7),
    )


def test_levels_agree_with_doubleml():
    from benchmarks._doubleml import levels

    study = draw(World(randomised=0, routing=1.5), seed=0).study()
    with threadpool_limits(1):
        comparison = compared(study)
        same, _ = levels(study, 0, comparison.fit.chances.probability)
        own, error = levels(study, 0)
    value = comparison.level(0).value
    expect(
        "DoubleMLAPOS, same folds and ridge",
        ("largest difference, same propensities", np.abs(value - same).max(), "<", 1e-8),
        ("with its own propensities, in standard errors", np.abs((value - own) / error).max(), "<", 0.25),
    )
