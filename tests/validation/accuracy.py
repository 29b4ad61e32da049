"""Errors against known truth over many runs, and their comparison with thresholds."""

import operator
from dataclasses import dataclass, field

import numpy as np

from netlift_estimator._stats.comparison import compare
from netlift_estimator._stats.scores import cross_fit

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def expect(case, *checks):
    """Each check is (name, figure), then any pairs of relation and threshold. Prints all before failing."""
    print(f"\n{case}")
    missed = []
    for name, figure, *bounds in checks:
        pairs = list(zip(bounds[::2], bounds[1::2], strict=True))
        holds = all(RELATIONS[relation](figure, limit) for relation, limit in pairs)
        wanted = ", ".join(f"{relation} {limit:g}" for relation, limit in pairs)
        print(f"  {name:<48}{figure:>10.3g}  {wanted:<18}{'' if not pairs else 'ok' if holds else 'MISS'}")
        if not holds:
            missed.append(name)
    assert not missed, f"{case}: {', '.join(missed)}"


@dataclass
class Errors:
    """By run and arm, in points. NaN where the arm was refused."""

    estimate: list = field(default_factory=list)
    naive: list = field(default_factory=list)
    covered: list = field(default_factory=list)

    def add(self, truth, value, lower, upper, naive=np.nan):
        self.estimate.append(100 * (value - truth))
        self.naive.append(100 * (naive - truth))
        self.covered.append(np.where(np.isnan(value), np.nan, (lower <= truth) & (truth <= upper)))

    def add_figures(self, comparison, figures, truth, naive=np.nan):
        value, margin = np.full((2, len(truth)), np.nan)
        value[comparison.arms], margin[comparison.arms] = figures.value, comparison.margin(figures, span=1)
        self.add(truth, value, value - margin, value + margin, naive)

    def add_estimates(self, estimates, truth):
        """`truth` goes by the arm's name."""
        rows = [(truth[each.arm], each.value, each.lower, each.upper, each.naive) for each in estimates]
        self.add(*np.array(rows, dtype=float).T)

    @property
    def bias(self):
        return _worst_mean(self.estimate)

    @property
    def naive_bias(self):
        return _worst_mean(self.naive)

    @property
    def rmse(self):
        return np.sqrt(np.nanmean(np.square(self.estimate)))

    @property
    def coverage(self):
        return 100 * np.nanmean(self.covered)

    @property
    def refused(self):
        """The percentage of runs in which any arm was refused."""
        return 100 * np.isnan(self.estimate).any(axis=1).mean()


def _worst_mean(errors):
    return np.abs(np.ma.masked_invalid(errors).mean(axis=0)).max()


def compared(study):
    return compare(cross_fit(study))[0]


def centred(values, arms):
    """Net improvement is the gap from the average of the arms that were compared."""
    return np.asarray(values) - np.asarray(values)[arms].mean()


def add_effect(errors, study, effects):
    """Estimates the study's first outcome, and returns the comparison."""
    comparison = compared(study)
    plain = np.bincount(study.arm, study.outcomes[:, 0]) / np.bincount(study.arm)
    arms = comparison.arms
    errors.add_figures(comparison, comparison.effect(0), centred(effects, arms), centred(plain, arms))
    return comparison


def headlines(report, metric="net_improvement", task_type=None):
    return [
        each
        for each in report.estimates
        if each.headline and each.metric == metric and task_type in (None, each.task_type)
    ]
