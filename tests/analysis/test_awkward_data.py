"""Through the notebook's entry, as a user would meet it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from netlift_estimator import InputError, estimate
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from tests.support.analysis import report_on

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")


def sessions(to_a, difficulty, count=4_000):
    """The arms are equal, so any gap comes from routing on size."""
    random = np.random.default_rng(0)
    size = random.uniform(-1, 1, count)
    model = np.where(random.random(count) < to_a(size), "a", "b")
    return pd.DataFrame({"size": size, "model": model, "ok": random.random(count) > difficulty(size)})


def headline(frame, **columns):
    return estimate(frame, arm="model", outcome="ok", **columns).query("headline").set_index("arm")


def steady():
    return sessions(lambda size: 1 / (1 + np.exp(-2 * size)), lambda size: 0.4 + 0.3 * size)


def test_a_frame_is_adjusted_whatever_its_order_and_types():
    frame = steady().assign(
        who=pd.array([None, *range(1, 4_000)], dtype="Int64") // 4,
        at=pd.date_range("2025-01-01", periods=4_000, freq="min", tz="Europe/Oslo"),
        blank=np.nan,
        constant=1,
        ticket=[f"t{at}" for at in range(4_000)],
        serial=np.arange(4_000) * 7919 % 4_001,
    )
    columns = {"covariates": ["size", "blank", "constant", "ticket", "serial"], "user": "who", "time": "at"}
    found = headline(frame, **columns)
    assert found.naive["a"] < -0.06
    assert found.lower["a"] < 0 < found.upper["a"]
    assert any("ticket" in sentence for sentence in found.attrs["warnings"])
    shuffled = frame.sample(frac=1, random_state=0).astype({"model": "category", "ok": "boolean"})
    pd.testing.assert_frame_equal(headline(shuffled, **columns), found, check_exact=True)


@pytest.mark.parametrize("count", [600, 4_000])
@pytest.mark.parametrize("rule", [lambda size: size > 0, lambda size: abs(size) > 0.55], ids=["step", "band"])
def test_a_number_that_fixes_the_arm_is_refused(rule, count):
    found = headline(sessions(rule, lambda size: 0.2 + 0.4 * rule(size), count), covariates="size")
    assert found.value.isna().all()
    assert "size" in found.refused["a"]


def test_routing_that_favours_both_ends_of_a_number_is_adjusted_for():
    frame = sessions(lambda size: 0.2 + 0.6 * size**2, lambda size: 0.1 + 0.8 * size**2)
    found = headline(frame, covariates="size")
    assert found.naive["a"] < -0.06
    assert found.lower["a"] < 0 < found.upper["a"]


@pytest.mark.parametrize("chance", [0, -0.5, 1.5, np.inf])
def test_an_impossible_probability_is_named_with_its_row(chance):
    frame = steady().assign(p=0.5)
    frame.loc[7, "p"] = chance
    with pytest.raises(InputError, match=r"row 7: .* in column 'p'"):
        headline(frame, probability="p")


@pytest.mark.parametrize("chance", [1e-12, 0.001, 0.9])
def test_a_probability_that_cannot_be_the_true_one_is_not_called_randomised(chance):
    found = headline(steady().assign(p=chance), probability="p", covariates="size")
    assert set(found.basis) == {"adjusted"}
    assert found.lower["a"] < 0 < found.upper["a"]


def test_arms_that_were_each_certain_are_not_compared():
    assert set(headline(steady().assign(p=1), probability="p").refusal) == {"no_shared_period"}


def test_two_hundred_well_filled_arms_are_told_that_each_share_is_too_small():
    arms = [f"m{at}" for at in range(200)]
    even = dict.fromkeys(arms, 1 / 200)
    rows = [
        SessionRow("bot", str(at), {"model": Assignment(arms[at % 200], even)}, {"score": at % 7 / 6})
        for at in range(20_200)
    ]
    found = [each for each in report_on(rows, metrics=[NET_IMPROVEMENT]).estimates if each.headline]
    pooled, *named = found
    assert (pooled.arm, pooled.value, len(named)) == ("(others)", None, 100)
    assert all(each.value is None and "fewer arms" in each.refused for each in named)


def test_sessions_without_any_signal_name_no_winner():
    assert set(headline(steady().assign(ok=0.5), covariates="size").refusal) == {"no_variation"}


def test_an_empty_frame_and_a_misspelt_column_are_errors():
    with pytest.raises(InputError, match="no row"):
        headline(steady().head(0))
    with pytest.raises(InputError, match="Did you mean 'size'"):
        headline(steady(), covariates=["sise"])


def test_the_package_imports_without_the_extra():
    code = (
        "import sys; sys.modules.update(numpy=None, pandas=None); import netlift_estimator;"
        "netlift_estimator.estimate(None, arm='a', outcome='b')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stderr.endswith("needs netlift's extra [estimator].\n")
