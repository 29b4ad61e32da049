"""Nothing wins by letting a tool's failure end the turns in which users would have objected."""

import random
from datetime import timedelta

from netlift_estimator._model.families import Families
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.results import UNEQUALLY_BLOCKED
from netlift_estimator._model.session import Assignment, ToolCall
from netlift_estimator._pipeline.scoring import session_rows
from tests.support import shop


def blocked(session):
    last = session.turns[-1]
    last.status, last.answered = "error", False
    last.tools = [ToolCall("refund", last.start, status="error", fault="environment", kind="timeout")]
    return session


def test_an_arm_that_crashes_in_place_of_drawing_complaints_is_not_the_best():
    rng, sessions = random.Random(0), []
    for at in range(1500):
        arm, hard = rng.choice(["large", "small"]), rng.random() < 0.4
        says = "confirm" if not hard else "complaint" if arm == "large" else None
        drawn = {"model": Assignment(arm, {"large": 0.5, "small": 0.5})}
        one = shop.session(f"s{at}", shop.START + at, [], says, model=arm, assignments=drawn)
        sessions.append(one if says else blocked(one))
    report = session_rows(sessions, Notes(), horizon=timedelta(0), now=0, families=Families()).report()
    small = {each.metric: each for each in report.estimates if each.arm == "small" and each.headline}
    lift = small["net_improvement"]
    assert lift.lower < 0 < lift.value
    assert (lift.basis, lift.rank_upper, UNEQUALLY_BLOCKED in lift.caveats) == ("randomised", 2, True)
    assert small["task_completion"].value < 0.65
    assert report.experiments[0].decision == "running"


def test_a_prompt_that_does_so_is_halted(tmp_path, monkeypatch):
    made = shop.session

    def session(id, start, calls, says, **facts):
        one = made(id, start, calls, says, **facts)
        return one if says else blocked(one)

    monkeypatch.setattr(shop, "session", session)
    store = shop.Shop(
        tmp_path,
        lambda rng, lines: ([], "confirm" if rng.random() < 0.85 else None if lines else "complaint"),
    )
    store.start()
    assert store.decided(step=200).decision == "halted"
