"""Whatever the receiver accepts, runs and routes survive."""

import random
import time
from dataclasses import replace

import pytest

from netlift_estimator._analysis import report
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import DAY, SECOND
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._service import Service
from netlift_estimator._sessions import reading
from netlift_estimator._sessions.reading import read_sessions
from tests.service.poison import spoiled_session
from tests.service.traffic import encoded, get, post, session_ids, settings_for, turn

ROUTES = ("estimates", "sessions", "rows", "failures", "failures/tasks", "experiments")


@pytest.mark.parametrize("seed", [1, 2])
def test_spoiled_sessions_stop_no_run_no_route_and_no_other_session(tmp_path, seed):
    dice, clean = random.Random(seed), {f"clean {n}" for n in range(20)}
    spoiled = [span for n in range(100) for span in spoiled_session(dice, "shop", n)]
    for spans in ([*spoiled, *map(turn, clean)], spoiled[::3]):
        with Service(settings_for(tmp_path)) as service:
            assert post(service, encoded(*spans)).status_code == 200
            assert service.refresh().estimates
            for path in ("/", "/metrics", *(f"/api/v1/{route}" for route in ROUTES)):
                assert get(service, path).status_code == 200
            listed = session_ids(service)
            assert clean <= set(listed)
            assert len(listed) > len(clean) + 80


def test_a_bad_value_is_left_out_and_counted(tmp_path):
    nested, costly = turn("nested"), turn("costly")
    nested.attributes["netlift.signals"] = "[" * 1020 + "]" * 1020
    nested.scope, nested.resource = "netlift", {"telemetry.sdk.language": "python"}
    costly.attributes["gen_ai.usage.input_tokens"] = 1e308
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(nested, costly, turn("good")))
        warnings = " ".join(service.refresh().warnings)
        assert session_ids(service) == ["costly", "good"]
    assert "Left out 1 span(s) with a value that cannot be used" in warnings
    assert "Left out the tokens of 1 turn(s)" in warnings


@pytest.mark.parametrize(("owner", "name"), [(reading, "assemble"), (Scored, "of")])
def test_an_unforeseen_error_costs_only_its_session(tmp_path, monkeypatch, owner, name):
    real = getattr(owner, name)

    def fragile(first, *rest):
        if (first[1] if isinstance(first, tuple) else first.id) == "bad":
            raise ZeroDivisionError("the user's words")
        return real(first, *rest)

    monkeypatch.setattr(owner, name, fragile)
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(turn("bad"), turn("good")))
        assert session_ids(service) == ["good"]
        warning = "Left out 1 session(s) with a value that cannot be used. (agent shop: ZeroDivisionError)"
        assert warning in service.refresh().warnings


@pytest.mark.parametrize("years", [None, -50, -2, 2, 200])
def test_an_absurd_time_costs_only_its_span(years):
    good, notes = turn("s"), Notes()
    start = 0 if years is None else good.start + years * 366 * DAY
    [session] = read_sessions([good, replace(turn("s"), start=start, end=start + SECOND)], notes)
    assert [each.start for each in session.turns] == [good.start]
    assert "Left out 1 span(s) that are dated over a year" in notes.messages()[0]


def test_an_absurd_end_swallows_no_later_turn():
    first = replace(turn("s", 3), end=2**63 - 1)
    [session] = read_sessions([first, turn("s", 2)], Notes())
    assert [each.end <= time.time_ns() for each in session.turns] == [True, True]


def test_a_session_of_the_future_is_named_and_enters_no_figure(tmp_path):
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(turn("future", -24 * 900), turn("now")))
        assert session_ids(service) == ["now"]
        assert any("1 session(s) that are dated over a day ahead" in w for w in service.refresh().warnings)


def test_one_agents_analysis_cannot_stop_anothers(tmp_path, monkeypatch):
    def fragile(table):
        if table.agent == "bad":
            raise OverflowError
        return []

    monkeypatch.setattr(report, "about_sessions", fragile)
    with Service(settings_for(tmp_path)) as service:
        post(service, encoded(turn("s", agent="bad"), turn("s", agent="good")))
        found = service.refresh()
    assert {each.agent for each in found.estimates} == {"good"}
    assert any(each.startswith("bad: No estimate is given") for each in found.warnings)
