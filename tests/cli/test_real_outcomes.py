import json

import pytest

from tests.support.real_outcomes import REPORT_OPTIONS, RealOutcomes

pytestmark = pytest.mark.accuracy


def test_skewed_routing_of_real_outcomes_is_undone(command, public_data, tmp_path, capsys):
    outcomes, estimates = RealOutcomes(public_data), []
    for seed in range(10):
        table = outcomes.write(tmp_path / "sessions.csv", seed)
        report = json.loads(command("report", table, *REPORT_OPTIONS, "--format", "json").out)
        estimates += [each for each in report["estimates"] if each["headline"]]

    assert [each["refused"] for each in estimates] == [None] * 170
    accuracy = outcomes.accuracy(estimates)
    with capsys.disabled():
        print(accuracy)
    assert accuracy.rmse < 1.7
    assert accuracy.coverage >= 0.91
    assert accuracy.naive_rmse > 3
