"""Releases as a segment and head to head, and what a deploy does to a promoted prompt."""

import json
import logging

import numpy as np
import pytest

from netlift_estimator._analysis.releases import BEFORE_AND_AFTER, compare_releases
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._model.table import SessionTable
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._service import Service
from netlift_estimator._tuning.tuner import Change
from tests.service.traffic import get, settings_for
from tests.support.command import netlift
from tests.support.deployment import estimates, send, traffic
from tests.support.shop import Shop

TOKEN = "t" * 32


def test_a_rolling_deploy_and_its_rollback(tmp_path):
    stretches = [("1.0", 0.8, 400, (6, 10)), ("1.1", 0.5, 400, (2, 6.05)), ("1.0", 0.8, 200, (0.2, 2.05))]
    with Service(settings_for(tmp_path)) as service:
        send(
            service, *(traffic(f"{n}-{days}-", n, p, p, days, release=name) for name, p, n, days in stretches)
        )
        assert {each["component"] for each in estimates(service)["estimates"]} == {"model"}
        assert estimates(service, "where=release=1.1")["coverage"][0]["sessions"] == 400
        done = netlift("compare", "1.1", "1.0", service.url, "--component", "release")
        rates = json.loads(netlift("report", service.url, "--by", "release", "--format", "json").stdout)[
            "segments"
        ]
    said = " ".join(done.stdout.split())
    assert "1.1 scores lower than 1.0" in said
    assert "at different times" in said
    assert {each["segment"] for each in rates} == {"1.0", "1.1"}


def compared(days, share_of_new, chance, seed=0):
    """`share_of_new(day)` of the sessions get the new release, and `chance(day, new)` of them succeed."""
    rng, rows = np.random.default_rng(seed), []
    for at, day in enumerate(np.linspace(0, days, 300 * days, endpoint=False)):
        new = rng.random() < share_of_new(day)
        outcomes = {"score": float(rng.random() < chance(day, new))}
        release = Assignment("new" if new else "old")
        rows.append(
            SessionRow("shop", f"s{at}", {}, outcomes, start=(20_000 + day) * 86_400, release=release)
        )
    return compare_releases(SessionTable.of("shop", rows), "new", "old").differences[0]


def test_a_long_canary_is_compared_side_by_side_which_a_trend_cannot_fool():
    gap = compared(12, lambda day: 0 if day < 4 else 0.3 if day < 8 else 1, lambda day, _: 0.3 + 0.04 * day)
    assert BEFORE_AND_AFTER not in gap.caveats
    assert gap.lower < 0 < gap.upper


def test_good_and_bad_days_do_not_pass_for_a_release():
    covered = 0
    for seed in range(12):
        moods = np.random.default_rng(seed).normal(0.6, 0.1, 10)
        gap = compared(10, lambda day: day >= 5, lambda day, _, moods=moods: moods[int(day)], seed)
        assert BEFORE_AND_AFTER in gap.caveats
        covered += gap.lower < 0 < gap.upper
    assert covered >= 10


def prompted(name, count, days, default, environment="production"):
    return traffic(
        name, count, 0.7, 0.7, days, environment=environment, drawn=False, netlift_prompt_system=default
    )


def order(service, *words):
    done = netlift("tune", words[0], service.url, *words[1:], under=("env", f"NETLIFT_TUNE_TOKEN={TOKEN}"))
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def lines_for(service, default):
    prompts = get(service, "/api/v1/prompts").json()["prompts"]
    return [each["periods"][-1]["arms"][0]["add"] for each in prompts if each["default"] == default]


def test_a_new_default_in_production_is_announced_and_one_in_staging_changes_nothing(tmp_path, caplog):
    caplog.set_level(logging.WARNING)
    with Service(settings_for(tmp_path, tune_token=TOKEN)) as service:
        send(service, prompted("a", 100, (1, 2), "old"))
        order(service, "start", "--line", "Check the order first.")
        order(service, "promote", "v1")
        # Sessions are dated a little ahead, as they must follow the promotion.
        send(service, prompted("s", 60, (-0.1, -0.09), "new", "staging"))
        assert [each.decision for each in service.refresh().experiments] == ["running", "promoted"]
        send(service, prompted("b", 60, (-0.1, -0.09), "new"))
        for _ in range(2):
            assert "`netlift tune promote SERVICE v1` carries them over" in service.refresh().warnings[0]
        assert caplog.text.count("v1 of the prompt system no longer applies") == 1
        assert 'decision="lost"' in get(service, "/metrics").text
        assert lines_for(service, "new") == []
        assert "Carried v1 over to the new default, as v2." in order(service, "promote", "v1")
        assert lines_for(service, "new") == [["Check the order first."]]
        assert not any("carries them over" in each for each in service.refresh().warnings)


@pytest.fixture
def shop(tmp_path):
    """With v1 promoted."""
    shop = Shop(tmp_path, lambda rng, _: ([], rng.choice(["confirm", "complaint"])))
    shop.start()
    shop.tuner.act("promote", Change(version="v1"))
    shop.play(100)
    return shop


def open_losses(shop):
    return [each.challenger for each in shop.run() if each.decision == "lost" and each.ended is None]


def test_a_rolled_back_deploy_ends_the_loss_and_the_next_is_announced_again(shop):
    for default, lost in [("new", ["v1"]), ("hash", []), ("newer", ["v1"])]:
        shop.default = default
        shop.play(60)
        assert open_losses(shop) == lost


def test_a_rolling_deploy_is_no_loss_yet(shop):
    for shop.default in ["new", "new", "hash"] * 30:
        shop.play(1)
    assert open_losses(shop) == []


def test_lines_that_were_carried_over_are_lost_under_their_new_name_only(shop):
    shop.default = "new"
    shop.play(60)
    shop.run()
    shop.tuner.act("promote", Change(version="v1"))
    assert shop.tuner.act("promote", Change(version="v1")).done == "v1 is promoted already."
    shop.play(60)
    shop.default = "newer"
    shop.play(60)
    assert open_losses(shop) == ["v2"]


def test_a_trial_begun_on_staging_begins_again_once_production_has_traffic(tmp_path):
    shop = Shop(tmp_path, lambda rng, _: ([], rng.choice(["confirm", "complaint"])))
    shop.start()

    def decisions(environment):
        return [
            each.decision
            for each in shop.tuner.step(Scores.of(shop.sessions), [], shop.now, (), {"shop": environment})
        ]

    assert decisions("staging") == ["running"]
    assert decisions("production") == decisions("staging") == ["running", "stopped"]


def test_a_running_trial_has_a_forecast(tmp_path):
    shop = Shop(
        tmp_path,
        lambda rng, lines: ([], "confirm" if rng.random() < 0.6 + 0.06 * bool(lines) else "complaint"),
    )
    shop.start()
    shop.play(1000)
    [trial] = shop.run()
    assert 0 < trial.days_left <= (20_000 - trial.sessions) / 2880 * 1.01
