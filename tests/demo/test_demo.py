import os
import pty
import re
import subprocess
from contextlib import suppress
from statistics import fmean

import pytest

import netlift.testing
from netlift_estimator._demo import world
from netlift_estimator._demo.demo import run_demo, scored_worth
from netlift_estimator._demo.traffic import play_sessions
from netlift_estimator._outcomes.scores import score_session
from tests.support.command import NETLIFT
from tests.support.recorded import sessions_of


@pytest.fixture(scope="module")
def printed():
    """Both streams, as they stay on a terminal of 100 columns. The progress bar does not stay."""
    screen, terminal = pty.openpty()
    settings = os.environ | {"COLUMNS": "100", "TERM": "xterm"}
    with subprocess.Popen([*NETLIFT, "demo"], stdout=terminal, stderr=subprocess.PIPE, env=settings) as demo:
        os.close(terminal)
        shown = b""
        # Linux ends a terminal's output with an error.
        with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):
            while more := file.read(4096):
                shown += more
        warnings = demo.stderr.read()
    assert demo.returncode == 0, warnings
    return re.sub(r"\x1b\[[\d;]*m", "", (warnings + shown).decode())


@pytest.mark.guides
def test_all_that_the_demo_prints_fits_24_lines_of_100_columns(printed):
    lines = printed.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert lines[-1].startswith("Next: ")


@pytest.mark.guides
def test_the_demo_shows_the_plain_average_misleading_and_netlift_not(printed):
    assert "This traffic is simulated" in printed
    comparison = printed.partition("true effect")[2]
    rows = {
        model: [float(number) for number in re.findall(r"[+-]\d+\.\d", figures)]
        for model, figures in re.findall(r"(?m)^(large|medium|small) (.*)", comparison)
    }
    truth, scored, plain, estimate, lower, upper = rows["large"]
    assert truth == max(row[0] for row in rows.values())
    assert estimate == max(row[3] for row in rows.values())
    assert plain < 0
    assert 0 < lower <= scored <= upper
    assert truth / 2 < scored < truth


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    with netlift.testing.record() as recording:
        played = list(play_sessions(1500, 3, tmp_path_factory.mktemp("demo")))
    return played, [score_session(session) for session in sessions_of(recording)]


def test_the_stated_truth_is_how_the_simulated_tasks_go(traffic):
    played, rows = traffic
    models = {model.name: model for model in world.MODELS}
    arms = {row.id: models[row.assignments["model"].arm] for row in rows}
    for ending in world.WORTH:
        stated = fmean(world.endings(arms[one.id], one.hardness)[ending] for one in played)
        assert fmean(one.endings[0] == ending for one in played) == pytest.approx(stated, abs=0.03)


def test_scores_order_the_endings_that_users_let_show(traffic):
    worth = scored_worth(*traffic)
    assert worth["clean"] - 0.2 > worth["reworked"] > worth["given up"] + 0.1


def test_simulated_users_seldom_praise_and_often_accept(traffic):
    def share(kind):
        return sum(row.outcomes[f"{kind}_tasks"] for row in traffic[1]) / sum(
            len(one.endings) for one in traffic[0]
        )

    assert share("praise") < 0.1 < 0.2 < share("accept")


@pytest.mark.validation
def test_the_demo_holds_on_nine_seeds_of_ten():
    held = 0
    for seed in range(1, 11):
        with run_demo(5000, seed) as demo:
            best, found = max(demo.truth, key=demo.truth.get), demo.estimates
        print(
            seed,
            {
                arm: (round(e.naive, 3), round(e.value, 3), round(demo.truth[arm], 3))
                for arm, e in found.items()
            },
        )
        held += found[best].naive < 0 and best == max(found, key=lambda arm: found[arm].value)
    assert held >= 9
