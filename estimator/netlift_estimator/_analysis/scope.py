"""All estimates for a cohort, or for one of its task types or segments, and which of them is the headline."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from netlift_estimator._analysis import doubts
from netlift_estimator._analysis.absences import differently_missing
from netlift_estimator._analysis.cohort import Cohort
from netlift_estimator._analysis.costs import cappings
from netlift_estimator._analysis.findings import THESE_USERS_ONLY, Findings, findings_of
from netlift_estimator._analysis.fitting import FittedCohort, run_trial
from netlift_estimator._analysis.latency import turn_quantiles
from netlift_estimator._analysis.monitoring import splits
from netlift_estimator._analysis.plain import plain_rates, recorded, sessions_by_arm
from netlift_estimator._analysis.powered import corrected
from netlift_estimator._analysis.reasons import explain, shortfall
from netlift_estimator._analysis.selection import Selection
from netlift_estimator._model.metric import Metric
from netlift_estimator._model.ratings import SCORE
from netlift_estimator._model.results import ALL_TASKS, SUCCESS_IS, Basis, Estimate
from netlift_estimator._stats.rates import Rate, plain_gaps
from netlift_estimator._stats.refusals import Refusal
from netlift_estimator._stats.study import Ints, Mask

_NEVER_TINY = 30
_TINY_SHARE = 0.25
"""Of the busiest arm's sessions."""


class Scope:
    def __init__(
        self,
        cohort: Cohort,
        task_type: str,
        metrics: Sequence[Metric],
        unripe: Collection[str] = (),
        open_weight: Mapping[str, bool | None] | None = None,
        member: Mask | None = None,
        keep: Collection[Metric] | None = None,
    ) -> None:
        """`unripe` names the arms whose sessions have all yet to pass the horizon. `member` is a segment.

        Fits are large, so only those of the metrics to `keep` outlast the estimates. By default those are the
        ones that verdicts and warnings look into. `trials_for` makes any other again.
        """
        cohort = cohort.uncorrected
        self.task_type, self.metrics, self._unripe = task_type, metrics, unripe
        self._open_weight = [(open_weight or {}).get(arm) for arm in cohort.arms]
        self._member: Mask = cohort.table.task_type.where(lambda own: task_type in (ALL_TASKS, own))
        if member is not None:
            self._member &= member
        self.cohort = corrected(cohort, self._member)
        self._sessions = sessions_by_arm(cohort, np.flatnonzero(self._member))
        self._selections: dict[bytes, Selection] = {}
        self._trials: dict[bytes, dict[Basis, FittedCohort]] = {}
        self.splits = splits(cohort)
        self._alarms: dict[bytes, set[str]] = {}
        self.mismatched: set[str] = set()
        """Arms whose sessions behind a metric do not fit their probabilities, though all their draws may.

        Details do not count: an arm without token counts has lost no sessions.
        """
        self.findings: dict[str, dict[Basis, Findings]] = {}
        """By metric name, with the headline's basis first."""
        keep = [each for each in metrics if each.decides or each.kind == "effect"] if keep is None else keep
        found = self._by_metric(keep)
        self.estimates = [estimate for metric in metrics for estimate in found[metric]]

    def _by_metric(self, keep: Collection[Metric]) -> dict[Metric, list[Estimate]]:
        """Metrics that are known for the same sessions share their fits, so they come one after another."""
        alike: defaultdict[bytes, list[Metric]] = defaultdict(list)
        # So do those that share a column, while it is at hand.
        for metric in sorted(self.metrics, key=lambda each: each.per or each.outcome):
            alike[self._key(metric)].append(metric)
        found: dict[Metric, list[Estimate]] = {}
        for key in sorted(alike, key=lambda key: any(each in keep for each in alike[key])):
            found |= {metric: self._estimates(metric, key) for metric in alike[key]}
            self._selection(key).forget()
            if not any(each in keep for each in alike[key]):
                del self._selections[key]
                self._trials.pop(key, None)
        return found

    def forget(self) -> None:
        """Makes room for other fits. All that is freed can be worked out again."""
        for trials in self._trials.values():
            for trial in trials.values():
                trial.forget()

    def headline_findings(self, metric: Metric) -> Findings | None:
        return next(iter(self.findings.get(metric.name, {}).values()), None)

    def is_unequally_missing(self, metric: Metric) -> bool:
        """Also where that leaves too few arms with an estimate."""
        found = self.headline_findings(metric)
        if found and found.contrasts and len(found.figures) > 1:
            return found.contrasts.withheld
        return metric.needs_outcome and differently_missing(
            self.cohort, *self.with_and_without(metric), metric
        )

    def with_and_without(self, metric: Metric) -> tuple[Ints, Ints]:
        known = recorded(self.cohort, metric)
        return np.flatnonzero(self._member & known), np.flatnonzero(self._member & ~known)

    def trials_for(self, metric: Metric) -> tuple[Selection, dict[Basis, FittedCohort]]:
        """The sessions for which the metric is known, and the trials on them."""
        key = self._key(metric)
        return self._selection(key), self._trials_on(key)

    def _key(self, metric: Metric) -> bytes:
        """A bit for each session, set if the metric is known for it."""
        return np.packbits(self._member & recorded(self.cohort, metric)).tobytes()

    def _chosen(self, key: bytes) -> Mask:
        return np.unpackbits(np.frombuffer(key, np.uint8), count=len(self.cohort)).view(bool)

    def _selection(self, key: bytes) -> Selection:
        if key not in self._selections:
            self._selections[key] = Selection(self.cohort, np.flatnonzero(self._chosen(key)))
        return self._selections[key]

    def _trials_on(self, key: bytes) -> dict[Basis, FittedCohort]:
        if key not in self._trials:
            cohort, sessions, chosen = self.cohort, self._selection(key), self._chosen(key)
            wanted = [name for metric in self.metrics if metric.is_estimated for name in metric.columns]
            outcomes = [
                n for n in dict.fromkeys([*wanted, *doubts.COLUMNS]) if (cohort.knows([n]) >= chosen).all()
            ]
            logged = sessions
            if not sessions.of(cohort.randomised).all():
                logged = Selection(cohort, np.flatnonzero(chosen & cohort.randomised))
            unknown = np.flatnonzero(self._member & ~chosen)
            trials: dict[Basis, FittedCohort] = {}
            mismatched = None
            if len(logged.rows):
                drawn = run_trial(logged, outcomes)
                if fits := self._draws_fit(key, logged.rows):
                    trials["randomised"] = replace(drawn, unknown=unknown[cohort.randomised[unknown]])
                if not fits or drawn.refused_for("probability_mismatch"):
                    mismatched = drawn
            if logged is not sessions or not trials or mismatched:
                adjusted = run_trial(sessions, outcomes, trust_log=mismatched is None)
                trials["adjusted"] = replace(adjusted, unknown=unknown, mismatched=mismatched)
            if mismatched and "randomised" in trials:
                trials["randomised"] = replace(trials["randomised"], mismatched=mismatched)
            self._trials[key] = trials
        return self._trials[key]

    def _draws_fit(self, key: bytes, logged: Ints) -> bool:
        if any(split.alarm for split in self.splits):
            return False
        alarms = {split.arm for split in splits(self.cohort, logged) if split.alarm}
        self._alarms[key] = alarms
        return not alarms

    def _estimates(self, metric: Metric, key: bytes) -> list[Estimate]:
        if metric.quantile is not None:
            found = turn_quantiles(self.cohort, np.flatnonzero(self._member), metric.quantile)
            return [self._descriptive(metric, arm, *each) for arm, each in found.items()]
        rows = self._selection(key).rows
        caps = {self.cohort.arms[arm]: each for arm, each in cappings(self.cohort, rows, metric).items()}
        estimates = self._means(metric, key)
        if metric.success:
            estimates = [
                replace(each, caveats=(*each.caveats, SUCCESS_IS + metric.success)) for each in estimates
            ]
        return [
            replace(each, cap=own.cap, above_cap=own.above, uncapped=own.uncapped)
            if (own := caps.get(each.arm))
            else each
            for each in estimates
        ]

    def _means(self, metric: Metric, key: bytes) -> list[Estimate]:
        selection = self._selection(key)
        if metric.is_detail and not len(selection.rows):
            return []
        rates, sessions = plain_rates(selection, metric), selection.extent(metric).sessions
        if metric.centred:
            rates = plain_gaps(rates, _sizeable(rates, sessions)) if len(rates) > 1 else {}
        described = []
        if metric.kind == "share":
            described = [self._descriptive(metric, arm, rate, sessions[arm]) for arm, rate in rates.items()]
            if not (metric.adjusted and rates):
                return described

        trials = self._trials_on(key)
        if not metric.is_detail:
            refused = (arm for each in trials.values() for arm in each.refused_for("probability_mismatch"))
            self.mismatched |= {*self._alarms.get(key, ()), *(self.cohort.arms[arm] for arm in refused)}
        open_arms = {arm for arm, is_open in enumerate(self._open_weight) if is_open}
        found = {basis: findings_of(self.cohort, trial, metric, open_arms) for basis, trial in trials.items()}
        headline = _headline(found, trials)
        known = selection.sessions
        self.findings[metric.name] = {headline: found[headline]} | found
        estimates = []
        for basis, findings in self.findings[metric.name].items():
            plain = _on_scale_of(metric, rates, findings, sessions)
            for arm in range(len(self.cohort.arms)):
                estimate = self._blank(metric, arm, basis, findings.sessions[arm], plain.get(arm))
                if metric.kind == "effect":
                    estimate = replace(estimate, effective_sessions=trials[basis].effective_sessions(arm))
                if arm in findings.figures:
                    estimate = _filled(estimate, findings, arm)
                else:
                    refusal = self._obvious_refusal(metric, arm, known[arm]) or findings.refusals[arm]
                    reason = explain(
                        refusal,
                        metric,
                        basis,
                        estimate.sessions,
                        trials[basis].covariates,
                        sticky=self.cohort.sticky,
                    )
                    needs = shortfall(refusal, estimate.sessions, sticky=self.cohort.sticky)
                    estimate = replace(estimate, refused=reason, refusal=refusal.code, needs=needs)
                estimates.append(replace(estimate, headline=basis == headline))
                if basis == headline and estimate.refused and arm in plain and not described:
                    estimates.append(self._descriptive(metric, arm, plain[arm], sessions[arm]))
        return estimates + described

    def _obvious_refusal(self, metric: Metric, arm: int, known: int) -> Refusal | None:
        """Reasons that more of the same sessions would not lift."""
        if self.cohort.arms[arm] in self._unripe:
            return Refusal("too_young")
        if self._sessions[arm] and not known:
            return Refusal("no_data", self._sessions[arm])
        if metric.kind == "effect" and len(self.cohort.arms) == 1:
            return Refusal("nothing_to_compare")
        return None

    def _descriptive(self, metric: Metric, arm: int, rate: Rate, sessions: int) -> Estimate:
        estimate = self._blank(metric, arm, "descriptive", sessions, rate)
        caveats = (THESE_USERS_ONLY,) if rate.these_users_only else ()
        return replace(estimate, value=rate.value, lower=rate.lower, upper=rate.upper, caveats=caveats)

    def _blank(self, metric: Metric, arm: int, basis: Basis, sessions: int, plain: Rate | None) -> Estimate:
        return Estimate(
            agent=self.cohort.agent,
            component=self.cohort.component,
            arm=self.cohort.arms[arm],
            metric=metric.name,
            task_type=self.task_type,
            basis=basis,
            headline=False,
            value=None,
            lower=None,
            upper=None,
            naive=plain.value if plain else None,
            sessions=sessions,
            open_weight=self._open_weight[arm],
            unit=metric.unit,
            better=metric.better,
            measure=self.cohort.measure if self.cohort.corrects(metric) else SCORE,
        )


def _filled(estimate: Estimate, findings: Findings, arm: int) -> Estimate:
    value, lower, upper = findings.figures[arm]
    rank, open_rank = (ranks.get(arm, (None, None)) for ranks in (findings.ranks, findings.open_ranks))
    return replace(
        estimate,
        value=value,
        lower=lower,
        upper=upper,
        caveats=findings.caveats,
        rank_lower=rank[0],
        rank_upper=rank[1],
        open_rank_lower=open_rank[0],
        open_rank_upper=open_rank[1],
    )


def _headline(found: dict[Basis, Findings], trials: dict[Basis, FittedCohort]) -> Basis:
    """Randomised, unless it would lose an arm that all the sessions together can estimate."""
    if len(found) == 1:
        return next(iter(found))
    randomised, adjusted = found["randomised"].figures.keys(), found["adjusted"].figures.keys()
    trusted = not trials["randomised"].refused_for("probability_mismatch")
    return "randomised" if trusted and randomised and randomised >= adjusted else "adjusted"


def _on_scale_of(
    metric: Metric, rates: dict[int, Rate], findings: Findings, sessions: list[int]
) -> dict[int, Rate]:
    if metric.kind != "effect":
        return rates
    return plain_gaps(rates, list(findings.figures) or _sizeable(rates, sessions)) if len(rates) > 1 else {}


def _sizeable(arms: Collection[int], sessions: list[int]) -> list[int]:
    """The arms that make up a plain average. Each weighs the same, so a tiny one would swing it."""
    most = max(sessions[arm] for arm in arms)
    return [arm for arm in arms if sessions[arm] >= _NEVER_TINY or sessions[arm] > _TINY_SHARE * most]
