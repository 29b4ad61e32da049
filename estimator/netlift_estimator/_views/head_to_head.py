"""A head to head for the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table

from netlift_estimator._analysis.head_to_head import COMPARED, Difference, HeadToHead
from netlift_estimator._analysis.releases import BEFORE_AND_AFTER
from netlift_estimator._model.results import DOUBTS, FALLBACKS, WITHHOLDING
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._stats.rates import Rate
from netlift_estimator._views.console import percent, plain_table, points, printable

_TITLES = {metric.name: metric.title for metric in COMPARED} | {NET_IMPROVEMENT.name: "Session score"}
_NOT_CAUSAL = " They ran at different times, so the gap includes whatever else changed, and is not causal."


def head_to_head_text(result: HeadToHead) -> RenderableType:
    first, second = printable(result.first), printable(result.second)
    scores = [each for each in result.differences if each.metric == NET_IMPROVEMENT.name]
    return Group(
        f"{first} against {second} ({printable(result.component)} of {printable(result.agent)})\n",
        _verdict(scores[0], first, second),
        *_evidence(scores),
        _table(result),
        *_footnotes(result.differences),
    )


def _verdict(score: Difference, first: str, second: str) -> str:
    if score.value is None or score.lower is None or score.upper is None:
        return "No causal comparison can be made yet. The plain rates below adjust for nothing."
    if score.lower > 0 or score.upper < 0:
        finding = f"{first} scores {'higher' if score.value > 0 else 'lower'} than {second}"
    elif causes := [DOUBTS[caveat] for caveat in WITHHOLDING if caveat in score.caveats]:
        return f"No verdict: the gap may be anywhere from {_interval(score)}. {' '.join(causes)}"
    else:
        finding = f"These sessions do not tell {first} from {second}"
    labels = ", ".join((score.basis, *score.caveats))
    gap = _gap(score, score.value) + " points" * score.ratio
    reasons = "".join(f" {DOUBTS[caveat]}" for caveat in score.caveats if caveat in DOUBTS)
    reasons += _NOT_CAUSAL * (BEFORE_AND_AFTER in score.caveats)
    return f"{finding}: {gap} (95% interval {_interval(score)}; {labels}).{reasons}"


def _evidence(scores: list[Difference]) -> Iterator[str]:
    for score in scores:
        if score.p_value is not None:
            yield (
                f"Randomisation test: p = {score.p_value:.2g}. That is how often chance alone gives a gap "
                "this large if the choice between the two changes nothing."
            )
        elif score.basis == "randomised" and score.value is not None and FALLBACKS not in score.caveats:
            yield "No randomisation test: it needs the probability of both arms in each session."
        if score.robustness is not None:
            yield (
                "The adjusted figure assumes no hidden confounding. An unrecorded cause that explained "
                f"{percent(score.robustness)} of the remaining variation in both routing and score could "
                "erase it. Randomising rules that out."
            )


def _table(result: HeadToHead) -> Table:
    arms = (result.first, result.second)
    plain = (f"{printable(arm)}*" for arm in arms)
    table = plain_table("", "Metric", "Difference", "95% interval", "Basis", "Sessions", *plain)
    for each in result.differences:
        if each.headline or (each.metric == NET_IMPROVEMENT.name and each.value is not None):
            table.add_row(
                _TITLES[each.metric],
                "refused" if each.value is None else _gap(each, each.value),
                "-" if each.value is None else _interval(each),
                each.basis,
                " + ".join(f"{each.sessions[arm]:,}" for arm in arms),
                *(_plain(each, each.plain.get(arm)) for arm in arms),
            )
    return table


def _footnotes(differences: list[Difference]) -> Iterator[str]:
    yield "Differences are first minus second, on sessions that could have got either. Rates are times 100."
    yield "* descriptive: plain figures with 95% intervals, which also reflect the tasks that each arm got."
    conditional = {metric.name for metric in COMPARED if metric.per}
    if any(each.metric in conditional for each in differences):
        yield "Figures per command, call, correction or task are not causal: each arm causes its own."
    titles: dict[str, list[str]] = {}
    for each in differences:
        if each.headline and each.refused:
            titles.setdefault(each.refused, []).append(_TITLES[each.metric])
    for reason, refused in titles.items():
        yield f"{', '.join(refused)} refused. {printable(reason)}"


def _gap(difference: Difference, value: float | None) -> str:
    return points(value) if value is None or difference.ratio else _amount(value, "+")


def _amount(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"


def _interval(difference: Difference) -> str:
    return f"{_gap(difference, difference.lower)} to {_gap(difference, difference.upper)}"


def _plain(difference: Difference, rate: Rate | None) -> str:
    if rate is None:
        return "-"
    if not difference.ratio:
        return f"{_amount(rate.value)} ({_amount(rate.lower)} to {_amount(rate.upper)})"
    return f"{rate.value * 100:.1f} ({rate.lower * 100:.1f} to {rate.upper * 100:.1f})"
