"""What each failure costs: the tasks lost beyond those of similar tasks without it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import astuple
from functools import lru_cache

import numpy as np

from netlift_estimator._failures.observed import Observed
from netlift_estimator._failures.patterns import Pattern
from netlift_estimator._model.column import Coded
from netlift_estimator._model.metric import Difference
from netlift_estimator._outcomes.messages import NEGATIVE
from netlift_estimator._stats.excess import Peers
from netlift_estimator._stats.sequential import Interval
from netlift_estimator._stats.study import Ints, Mask

MOST_HARMFUL = 10
_KIN = 0.5
"""The share of a failure's tasks from which another that they have is the same trouble, like a loop."""


def excess_losses(sessions: Observed, patterns: Sequence[Pattern]) -> list[Difference | None]:
    with closing(_Tasks(sessions)) as tasks:
        if not tasks.count:
            return [None] * len(patterns)
        plain = {
            each: found
            for each in patterns
            if each.source != "correction" and (found := tasks.plain_excess(each))
        }
        harmful = sorted(
            (each for each in plain if plain[each].lower > 0), key=lambda each: -plain[each].lower
        )
        return [tasks.excess(each, harmful[:MOST_HARMFUL]) for each in patterns]


class _Tasks:
    """Those whose outcome is known. Most are alike, so their facts are worked out once for each kind."""

    def __init__(self, sessions: Observed) -> None:
        tasks = sessions.troubles.tasks
        known = np.flatnonzero(tasks.items.where(lambda each: each.lost is not None))
        kinds = self._kinds = tasks.items.take(known).wide()
        self.count = len(known)
        self._session = tasks.owners(known)
        self._lost = kinds.numbers(lambda each: bool(each.lost)).astype(np.float64)
        self._size = kinds.numbers(lambda each: each.size)
        alike = Coded.of((each.model, each.type, each.size) for each in kinds.values).codes[kinds.codes]
        user = sessions.user.wide().codes[self._session]
        self._levels = [np.unique(user * len(kinds.values) + alike, return_inverse=True)[1], alike]
        self._holders: dict[Pattern | str, list[int]] = defaultdict(list)
        for at, kind in enumerate(kinds.values):
            for pattern in kind.patterns:
                self._holders[pattern].append(at)
            for name in kind.used:
                self._holders[name].append(at)
        self._having, self._pool = lru_cache(4 * MOST_HARMFUL)(self._find), lru_cache(16)(self._peers)

    def close(self) -> None:
        """The caches refer to this object, and would keep its arrays until the next collection."""
        del self._having, self._pool

    def plain_excess(self, pattern: Pattern) -> Interval | None:
        """Against all of the tool's tasks that are at least as long."""
        return self._against(pattern, (), alike=False)

    def excess(self, pattern: Pattern, harmful: Sequence[Pattern]) -> Difference | None:
        """Similar tasks called the same tool or program, and have the same user, model, type and size.

        What too few share is given up: first the user, then the model and type, and then the tool. Tasks with
        another `harmful` failure stay out on both sides. Failures cut tasks short, so they would else be each
        other's only peers.
        """
        own = self._having(pattern)
        others = tuple(each for each in harmful if (own & self._having(each)).sum() < _KIN * own.sum())
        found, most = self._against(pattern, others, alike=True), float(self._lost[own].sum())
        return Difference(min(found.value, most), min(found.lower, most), found.upper) if found else None

    def _against(self, pattern: Pattern, without: tuple[Pattern, ...], *, alike: bool) -> Interval | None:
        """Those of its tasks that stay out are taken to lose as the rest do."""
        own = self._having(pattern)
        for tool in dict.fromkeys((pattern.program, None)):
            if tool is None or not (own & ~self._having(tool)).any():
                # An objection is what loses a task, so its topic is set against other objections.
                rows, peers = self._pool(tool, without, pattern.source == "correction")
                if found := peers.excess(places := np.flatnonzero(own[rows]), alike=alike):
                    return Interval(*(each * int(own.sum()) / len(places) for each in astuple(found)))
        return None

    def _peers(self, tool: str | None, without: tuple[Pattern, ...], objected: bool) -> tuple[Ints, Peers]:
        kept = (
            self._kinds.where(lambda each: NEGATIVE.intersection(each.signals))
            if objected
            else np.ones(self.count, bool)
        )
        if tool:
            kept &= self._having(tool)
        for each in without:
            kept &= ~self._having(each)
        rows = np.flatnonzero(kept)
        levels = [level[rows] for level in self._levels]
        return rows, Peers(self._lost[rows], self._session[rows], self._size[rows], levels)

    def _find(self, held: Pattern | str) -> Mask:
        wanted = np.zeros(len(self._kinds.values), bool)
        wanted[self._holders.get(held, [])] = True
        return wanted[self._kinds.codes]
