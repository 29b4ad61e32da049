"""Names that a sender makes up for each pod or session are counted and named, and cost the others nothing."""

from datetime import timedelta

import pytest

from netlift_estimator._analysis.crowds import Crowds
from netlift_estimator._gauges.labels import bounded
from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Assignment
from netlift_estimator._pipeline.scoring import session_rows
from tests.support.shop import session


def rows_of(sessions):
    return session_rows(sessions, Notes(), horizon=timedelta(0), now=0, families=Families())


def test_a_service_name_for_each_pod_is_counted_and_explained():
    pods = [session(f"s{n}", agent=f"shop-7d9f8b6c5d-{n:05}") for n in range(300)]
    report = rows_of([*pods, session("s", agent="support")]).report()
    agents = {each.agent for each in report.estimates}
    assert "support" in agents
    assert len(agents) == 6
    assert report.warnings[0].startswith("295 of 301 agents are left out, such as 'shop-7d9f8b6c5d-00005'")
    assert "service.name" in report.warnings[0]
    assert bounded(report).omitted["agent"] == 295


def test_busy_pods_do_not_crowd_out_a_quiet_agent():
    kept = Crowds().agents({f"shop-{n}": 500 for n in range(1000)} | {"support": 3})
    assert len(kept) == 200
    assert "support" in kept


@pytest.mark.parametrize(
    ("names", "warned"),
    [
        (["shop-7d9f8b6c5d-x2k4p", "shop-7d9f8b6c5d-qwrtz"], True),
        ([f"shop-{n}" for n in range(21)], True),
        ([f"shop-{n}" for n in range(20)], False),
        ([first + second for first in "abcdefghij" for second in "abcdefghijklmnopqrst"], False),
    ],
)
def test_agents_within_the_limit_are_all_estimated(names, warned):
    crowds = Crowds()
    assert crowds.agents(dict.fromkeys(names, 100)) == set(names)
    assert bool(crowds.warnings) == warned


def test_made_up_components_and_features_leave_the_real_ones():
    rows = rows_of(
        [
            session(
                f"s{n}", assignments={f"prompt.{n}": Assignment("x")}, features={"plan": "pro", f"f{n}": 1}
            )
            for n in range(300)
        ]
    )
    [table] = rows.tables
    assert (len(table), len(table.arms), len(table.features)) == (300, 6, 100)
    assert table.assigned("model").all()
    assert "plan" in table.features
    assert [warning.partition(" are left out")[0] for warning in rows.warnings] == [
        "shop: 295 of 301 components",
        "shop: 201 of 301 features",
    ]


def test_countless_arms_on_offer_are_not_combined():
    offer = dict.fromkeys(map(str, range(101)), 1 / 101)
    sessions = [
        session(
            f"s{n}",
            assignments={"model": Assignment(str(n % 2), offer), "style": Assignment(str(n // 2), offer)},
        )
        for n in range(4)
    ]
    report = rows_of(sessions).report()
    assert {each.component for each in report.estimates} == {"model", "style"}
    assert any("over 10,000 are on offer" in warning for warning in report.warnings)
