"""A command whose ending is not known is neither a success nor a failure."""

import subprocess
import time
from contextlib import suppress
from datetime import timedelta

import pytest

import netlift
from netlift_estimator._model.notes import Notes
from netlift_estimator._pipeline import scoring
from tests.support.recorded import sessions_of

RESULTS = {
    "text": "some output",
    "ok": {"exit_code": 0},
    "failed": {"exit_code": 127, "stderr": "bash: rg: command not found"},
    "timeout": subprocess.TimeoutExpired("sleep 9", 1),
}


def rates(recording, **tools):
    """Bash and tool reliability, and the warnings, of tools whose commands end in these ways."""
    with netlift.session("s"), netlift.turn("Hello"):
        netlift.observe("model", "m")
        for name, endings in tools.items():
            for ending in endings:
                with netlift.tool(name, kind="shell", command="rg TODO") as call:
                    call.set_result(RESULTS[ending])
        with suppress(KeyError), netlift.tool("read"):
            raise KeyError
    report = scoring.estimate(sessions_of(recording), Notes(), horizon=timedelta(0), now=time.time_ns())
    found = {each.metric: each.value for each in report.estimates if each.value is not None}
    return found.get("bash_reliability"), found["tool_reliability"], " ".join(report.warnings)


@pytest.mark.parametrize("others", [[], ["timeout"], ["failed"]])
def test_a_tool_whose_successes_show_no_code_has_no_reliability(recording, others):
    bash, tool, warnings = rates(recording, bash=["text"] * 20 + others)
    assert (bash, tool) == (None, 0)
    assert "bash reliability is unknown" in warnings


def test_an_unknown_ending_among_known_ones_is_left_out_and_counted(recording):
    bash, tool, warnings = rates(recording, bash=["ok", "failed", "text", "text"])
    assert (bash, tool) == pytest.approx((1 / 2, 1 / 3))
    assert "2 command(s) have no recorded ending" in warnings


def test_one_tools_codes_do_not_vouch_for_anothers(recording):
    bash, _, warnings = rates(recording, local=["ok", "ok", "ok", "failed"], remote=["text"] * 9 + ["failed"])
    assert bash == pytest.approx(3 / 4)
    assert "leaves that tool out" in warnings
