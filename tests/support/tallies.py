"""Sessions as the watches take them."""

from collections import Counter

from netlift_estimator._analysis.watch import Tallied
from netlift_estimator._model.column import Coded, Lists
from netlift_estimator._outcomes.tallies import Tallies


def as_columns(sessions):
    """Each is an agent, a user and what `tallied` gives."""
    agents, users, tallies = zip(*sessions, strict=True)
    return Tallied(Coded.of(agents), Coded.of(users).codes, Lists.of(tallies, Tallies.of))


def tallied(found):
    """From endings, each with its minute and how often."""
    counts = Counter()
    for ending, minute, times in found:
        counts[ending, minute] += times
    return tuple((+counts).items())
