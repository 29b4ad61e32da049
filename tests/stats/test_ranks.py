import numpy as np
import pytest

from netlift_estimator._stats.ranks import rank_intervals

# Each gap has a standard error of 1. Normal tables give 1.96 for one pair and 2.394 for three.
HALF = np.eye(3) / 2


@pytest.mark.parametrize(
    ("values", "places"),
    [
        ([2.39, 0, 0], [(1, 3), (1, 3), (1, 3)]),
        ([2.40, 0, 0], [(1, 1), (2, 3), (2, 3)]),
        ([-2, 0, 2], [(2, 3), (1, 3), (1, 2)]),
    ],
)
def test_each_gap_is_tested_at_its_share_of_five_per_cent(values, places):
    assert list(rank_intervals(np.array(values), HALF).values()) == places


def test_a_subset_is_ranked_among_itself_with_fewer_pairs_to_pay_for():
    values = np.array([0, 50, 2.0])
    assert rank_intervals(values, HALF, [0, 2]) == {0: (2, 2), 2: (1, 1)}
    assert rank_intervals(values, HALF, [2]) == {2: (1, 1)}
    assert rank_intervals(values, HALF, []) == {}


def test_opposed_errors_and_few_users_both_widen_the_range():
    values, undecided = np.array([2.0, 0]), {0: (1, 2), 1: (1, 2)}
    assert rank_intervals(values, np.array([[0.5, -0.5], [-0.5, 0.5]])) == undecided
    assert rank_intervals(values, np.eye(2) / 2, freedom=np.array([30.0, 1000])) == undecided  # t = 2.042
