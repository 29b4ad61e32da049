"""`netlift compare`."""

import math
from collections.abc import Collection
from dataclasses import asdict, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated

import typer

from netlift_estimator._cli import options, rows
from netlift_estimator._cli.before_after import compare_at
from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._cli.sessions import Format
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.experiment import name_of_test
from netlift_estimator._model.lists import first_few
from netlift_estimator._model.where import RELEASE
from netlift_estimator._views.console import open_console

if TYPE_CHECKING:
    from netlift_estimator._model.table import SessionTable

NAMES_SHOWN = 10


def compare(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="A B SOURCE...",
            help="A model or prompt as the report names it, the one to measure it against, and the "
            "sources as for report. With --at, the sources alone.",
        ),
    ],
    margin: Annotated[
        float | None,
        typer.Option(metavar="X", help="Is A no worse than B by X? In the report's unit: 2 is 2 points."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Compare the sessions after this date with those before."),
    ] = None,
    by: options.ByOption = None,
    component: Annotated[
        str | None, typer.Option(metavar="NAME", help="release, or any other if several have both arms.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed if several agents have both arms.")
    ] = None,
    format: Annotated[Format, typer.Option(help="json prints one object.")] = Format.TABLE,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    where: options.WhereOption = None,
    horizon: options.HorizonOption = None,
    classifier: options.ClassifierOption = None,
    user_folder: options.UserFolderOption = None,
    models: options.ModelsOption = None,
    metric: options.MetricOption = None,
    measure: options.MeasureOption = None,
    better: options.BetterOption = None,
    outcomes_file: options.OutcomesFileOption = None,
    config: options.ConfigOption = None,
    arm: options.ArmOption = None,
    outcome: options.OutcomeOption = None,
    trials: options.TrialsOption = None,
    covariates: options.CovariatesOption = None,
    user: options.UserOption = None,
    id: options.IdOption = None,
    time: options.TimeOption = None,
    probability: options.ProbabilityOption = None,
) -> None:
    """Compare A with B on the sessions that could have got either, or after a date with before it."""
    # Imported here so that --help stays quick.
    from netlift_estimator._analysis.experiments import find_tests, narrowed
    from netlift_estimator._analysis.head_to_head import compared_metrics, head_to_head
    from netlift_estimator._analysis.releases import compare_releases, with_releases
    from netlift_estimator._analysis.switching import answered
    from netlift_estimator._views.head_to_head import head_to_head_text

    if at is not None:
        if margin is not None or by or component:
            raise InputError("--at compares two periods. It takes no --margin, --by or --component.")
        compare_at(rows.Selection.of(locals() | {"sources": names}), at, agent, format)
        return
    if len(names) < 3:
        raise InputError("Name two arms and a source: netlift compare A B SOURCE. Or use --at DATE SOURCE.")
    first, second, *sources = names
    if first == second:
        raise InputError(f"A and B are both {first!r}. Name two different arms.")
    if margin is not None and not 0 <= margin < math.inf:
        raise InputError("--margin is how much worse A may be: a number that is 0 or more, such as 2.")
    scored = rows.Selection.of(locals()).rows()
    question = scored.question
    try:
        agent, component = _locate(list(map(with_releases, scored.tables)), (first, second), agent, component)
    except InputError:
        # One of them may say why the arms were left out.
        print_warnings(scored.warnings)
        raise
    [table], [whole] = (
        [each for each in some if each.agent == agent] for some in (scored.tables, scored.widest)
    )
    warnings = list(scored.warnings)
    if component in table.arms:
        # A sequence starts with its test, and a service's window may have moved on since.
        if whole.arms[component].where(lambda each: name_of_test(each) and each and each.arm == first).any():
            table = whole
        tests = find_tests(table, component, (first, second))
        warnings += filter(None, [tests.warning])
        result = head_to_head(
            narrowed(table, component, tests.kept).settled(), component, first, second, question
        )
    else:
        result = compare_releases(table.settled(), first, second, question)
    result = answered(result, compared_metrics(question)[0], margin)
    warnings += result.warnings
    if young := int(table.young.sum()):
        warnings.append(f"{young:,} sessions are younger than the horizon, and are left out.")
    if format is Format.JSON:
        print_json(asdict(replace(result, warnings=warnings)), indent=2)
    else:
        open_console().print(head_to_head_text(result, question.metrics))
    print_warnings(warnings)


def _locate(
    tables: list["SessionTable"], pair: tuple[str, str], agent: str | None, component: str | None
) -> tuple[str, str]:
    """The one agent and component that has both arms."""
    arms = {(table.agent, name): table.arm_names(name) for table in tables for name in table.arms}
    if not arms:
        raise InputError("No session names a model or other arm, so there is nothing to compare.")
    if component == RELEASE and not any(name == RELEASE for _, name in arms):
        raise InputError("No session names its release. Set service.version in OTEL_RESOURCE_ATTRIBUTES.")
    for at, (kind, wanted) in enumerate((("agent", agent), ("component", component))):
        if wanted is not None:
            _require(kind, wanted, {place[at] for place in arms})
            arms = {place: names for place, names in arms.items() if place[at] == wanted}
    for name in pair:
        _require("arm", name, set().union(*arms.values()))
    places = sorted(place for place, names in arms.items() if names.issuperset(pair))
    if not places:
        raise InputError(
            f"{pair[0]!r} and {pair[1]!r} belong to different agents or components. Name two arms of one."
        )
    for at, kind in enumerate(("agent", "component")):
        if len(choices := {place[at] for place in places}) > 1:
            raise InputError(f"Several {kind}s have both arms: {_listed(choices)}. Choose one with --{kind}.")
    return places[0]


def _require(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        folded = {each.casefold(): each for each in sorted(known)}
        nearest = folded[get_close_matches(name.casefold(), folded, n=1, cutoff=0)[0]]
        raise InputError(
            f"No session has the {kind} {name!r}. The nearest is {nearest!r}, among {_listed(known)}."
        )


def _listed(names: Collection[str]) -> str:
    return first_few(sorted(names), NAMES_SHOWN)
