"""How far the leaderboard moved from one run to the next."""

from collections import defaultdict
from itertools import combinations

from netlift_estimator._model.results import ALL_TASKS, Report, Stability
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT


def rank_stability(earlier: Report, later: Report) -> list[Stability]:
    """For each agent and component of which both reports rank at least two of the same arms."""
    before, found = _leaderboards(earlier), []
    for key, now in sorted(_leaderboards(later).items()):
        then = before[key]
        # Pairs, unlike places, do not move when another arm is launched or refused.
        if pairs := list(combinations(now.keys() & then.keys(), 2)):
            kept = sum((now[a] - now[b]) * (then[a] - then[b]) >= 0 for a, b in pairs)
            found.append(Stability(*key, kept / len(pairs), len(pairs)))
    return found


def _leaderboards(report: Report) -> defaultdict[tuple[str, str], dict[str, float]]:
    boards = defaultdict[tuple[str, str], dict[str, float]](dict)
    for each in report.estimates:
        overall = (each.metric, each.task_type) == (NET_IMPROVEMENT.name, ALL_TASKS)
        if overall and each.headline and each.value is not None:
            boards[each.agent, each.component][each.arm] = each.value
    return boards
