import numpy as np
import pytest
from scipy.stats import binom, binomtest

from netlift_estimator._stats.rates import plain_gaps, plain_rate


def rate_of(successes, count):
    return plain_rate((np.arange(count) < successes) * 1.0, np.ones(count), np.arange(count))


@pytest.mark.parametrize("count", [1, 2, 5, 20, 200])
def test_exact_binomial_coverage_holds_however_small_the_sample(count):
    rates = [rate_of(successes, count) for successes in range(count + 1)]
    assert all(0 <= each.lower <= each.value <= each.upper <= 1 and each.lower < each.upper for each in rates)
    for truth in np.linspace(0.01, 0.99, 50):
        covering = [at for at, each in enumerate(rates) if each.lower <= truth <= each.upper]
        assert binom.pmf(covering, count, truth).sum() >= 0.92


def test_a_large_sample_gives_wilsons_interval():
    rate, wilson = rate_of(300, 1_000), binomtest(300, 1_000).proportion_ci(method="wilson")
    assert (rate.lower, rate.upper) == pytest.approx((wilson.low, wilson.high), abs=0.0005)


def test_users_who_always_agree_with_themselves_count_once():
    user = np.repeat(np.arange(100), 20)
    rate = plain_rate((user < 30) * 1.0, np.ones(2_000), user)
    assert rate.upper - rate.lower == pytest.approx(2 * 1.96 * (0.3 * 0.7 / 100) ** 0.5, rel=0.03)


def test_a_gap_from_the_mean_of_two_is_half_of_newcombes_difference():
    # Newcombe (1998), table II: 56/70 - 48/80 lies between 0.0524 and 0.3339.
    gap = plain_gaps({0: rate_of(56, 70), 1: rate_of(48, 80)}, [0, 1])[0]
    assert (2 * gap.value, 2 * gap.lower, 2 * gap.upper) == pytest.approx((0.2, 0.0524, 0.3339), abs=0.005)
