"""What one trial proves of the gap between any two arms, once all that is in doubt has been taken off."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.doubts import Doubts, doubts_of
from netlift_estimator._analysis.fitting import FittedCohort
from netlift_estimator._analysis.lost import Lost
from netlift_estimator._analysis.plain import is_rate
from netlift_estimator._analysis.powered import rated_rows
from netlift_estimator._model.metric import Difference, Metric
from netlift_estimator._model.results import LOST_SESSIONS, RUNAWAYS, UNEQUALLY_MISSING
from netlift_estimator._stats.comparison import Comparison
from netlift_estimator._stats.gaps import Gaps
from netlift_estimator._stats.influence import Figures
from netlift_estimator._stats.ranks import ALPHA, rank_intervals, tail_among
from netlift_estimator._stats.study import Floats

Ranks = dict[int, tuple[int, int]]
"""By arm: its highest and lowest place."""


@dataclass(frozen=True, slots=True)
class Contrasts:
    """Matrices follow the order of `arms`. Methods take the cohort's indices."""

    metric: Metric
    arms: list[int]
    figures: Figures
    bounded: bool
    """The figures lie between 0 and 1."""
    span: float
    gaps: Gaps
    doubts: Doubts
    lost: Lost | None

    @property
    def caveats(self) -> tuple[str, ...]:
        """An outcome that one arm lacks more often upsets the split too, though no session is lost."""
        return (LOST_SESSIONS,) * bool(self.lost and not self.withheld) + self.doubts.caveats

    @property
    def withheld(self) -> bool:
        """No gap counts, however large."""
        return UNEQUALLY_MISSING in self.doubts.caveats

    def in_order(self) -> list[int]:
        """The leader first."""
        return [self.arms[at] for at in np.argsort(-self.metric.sign * self.figures.value, kind="stable")]

    def error(self, first: int, second: int) -> float:
        return float(self.gaps.error[self._places(first, second)])

    def interval(self, first: int, second: int) -> Difference:
        """First minus second, at 95% for one look."""
        return self._between(first, second, ALPHA / 2, self.doubts.allowance)

    def bounds(self, first: int, second: int, alpha: float, *, lasting: bool) -> Difference:
        """What a decision goes by: it allows for the doubts about either arm, whichever leads."""
        tail = float(self.gaps.lasting_tail(alpha)[self._places(first, second)]) if lasting else alpha / 2
        return self._between(first, second, tail, self.doubts.either_way)

    def doubts_about(self, first: int, second: int) -> list[str]:
        """Why the first may be worse than it looks beside the second."""
        places = self._places(first, second)[:: self.metric.sign]
        return [cause for cause, amounts in self.doubts.by_cause.items() if amounts[places] > 0]

    def in_doubt(self, first: int, second: int) -> float:
        """By how much."""
        return float(self.doubts.either_way[self._places(first, second)[:: self.metric.sign]])

    def ranks(self, rivals: Collection[int]) -> Ranks:
        """The places of the `rivals` that were compared, among themselves, for one look."""
        among = [at for at, arm in enumerate(self.arms) if arm in rivals]
        if not among or self.metric.better is None or self.withheld:
            return {}
        lowest = self._lowest(tail_among(len(among)), self.doubts.allowance + self.doubts.by_cause[RUNAWAYS])
        unseen = self.lost.unseen_rivals(self.arms) if self.lost else 0
        places = rank_intervals(lowest if self.metric.sign > 0 else lowest.T, among)
        return {self.arms[at]: (high, low + unseen) for at, (high, low) in places.items()}

    def _places(self, first: int, second: int) -> tuple[int, int]:
        return self.arms.index(first), self.arms.index(second)

    def _between(self, first: int, second: int, tail: float, allowance: Floats) -> Difference:
        lowest, (one, other) = self._lowest(tail, allowance), self._places(first, second)
        limits = self.gaps.value[one, other], lowest[one, other], -lowest[other, one]
        return Difference(*map(float, limits))

    def _lowest(self, tail: float, allowance: Floats) -> Floats:
        lowest = self.gaps.value - self.gaps.margin(tail)
        if self.lost:
            lowest = np.minimum(lowest, self.lost.lowest_gaps(self.arms, tail))
        return np.asarray(lowest - allowance)


def contrasts_of(
    cohort: Cohort, trial: FittedCohort, comparison: Comparison, metric: Metric
) -> Contrasts | None:
    """None where chaining has carried a trigger's rate to zero or below, as the periods do not agree."""
    figures = figures_of(comparison, trial, metric)
    if not np.isfinite(figures.value).all():
        return None
    ends = trial.sessions.extent(metric).ends
    bounded = (
        metric.unit == "ratio" and metric.kind != "effect" and (cohort.corrects(metric) or is_rate(ends))
    )
    span = 1.0 if bounded else float(ends[1] - ends[0]) or abs(float(ends[0]))
    if cohort.corrects(metric):
        # One more session in the sample could move the mean by what it stands for.
        span = len(trial.rows) / max(1, len(rated_rows(cohort, trial.rows)[0]))
    return Contrasts(
        metric,
        [trial.arms[at] for at in comparison.arms],
        figures,
        bounded,
        span,
        Gaps.of(comparison, figures, span),
        doubts_of(cohort, trial, comparison, metric, figures),
        Lost(cohort, trial.mismatched, metric) if trial.mismatched else None,
    )


def figures_of(comparison: Comparison, trial: FittedCohort, metric: Metric) -> Figures:
    outcome = trial.outcomes.index(metric.outcome)
    if metric.per is not None:
        return comparison.ratio(outcome, trial.outcomes.index(metric.per))
    if metric.less is not None:
        return comparison.difference(outcome, trial.outcomes.index(metric.less.__name__))
    return comparison.effect(outcome) if metric.kind == "effect" else comparison.level(outcome)
