import pytest

from netlift_estimator._analysis.rare_arms import with_rare_arms_pooled
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import tables_of
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from tests.support.analysis import report_on


def rows(arms, probabilities=None):
    return [
        SessionRow("bot", str(at), {"model": Assignment(arm, probabilities)}, {"score": at % 2})
        for at, arm in enumerate(arms)
    ]


def test_ten_thousand_names_give_a_bounded_report_that_counts_every_session():
    report = report_on(rows(["main"] * 200 + [f"m{n}" for n in range(10_000)]), metrics=[NET_IMPROVEMENT])
    sessions = {each.arm: each.sessions for each in report.estimates if each.headline}
    assert (len(sessions), sessions["main"], sessions["(others)"]) == (101, 200, 9_901)
    assert any("10,001 arms" in warning for warning in report.warnings)


def test_the_pool_has_the_summed_chance_of_its_arms():
    names = [f"m{n:03}" for n in range(125)]
    [pooled], _ = with_rare_arms_pooled(tables_of(rows(names, dict.fromkeys(names, 1 / 125))))
    last = pooled.arms["model"][-1]
    assert (last.arm, last.probabilities["(others)"]) == ("(others)", pytest.approx(0.2))
