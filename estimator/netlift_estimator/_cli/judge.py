"""`netlift judge`."""

import math
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from netlift_estimator._cli import options, rows
from netlift_estimator._cli.output import print_warnings
from netlift_estimator._cli.progress import counting
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.units import in_unit
from netlift_estimator._model.usage import Usage
from netlift_estimator._views.console import printable

if TYPE_CHECKING:
    from netlift_estimator._judge.judging import Tally


class Api(StrEnum):
    OPENAI = "openai"
    ANTHROPIC = "anthropic"


def judge(
    sources: options.SourceNames,
    endpoint: Annotated[str, typer.Option(metavar="URL", help="Your OpenAI-compatible or Anthropic API.")],
    model: Annotated[
        str, typer.Option(metavar="NAME", help="The model there. Its key is NETLIFT_JUDGE_KEY.")
    ],
    api: Annotated[
        Api | None, typer.Option(case_sensitive=False, help="By default, as the URL suggests.")
    ] = None,
    criteria: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own criteria, as plain text.")
    ] = None,
    share: Annotated[float, typer.Option(min=0, max=1, help="The share of the sessions to judge.")] = 1.0,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most sessions to send.")] = 500,
    budget: Annotated[float | None, typer.Option(metavar="DOLLARS", min=0, help="The most to spend.")] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, max=3600, help="For one answer.")
    ] = 120,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be sent, and its cost.")
    ] = False,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    where: options.WhereOption = None,
    user_folder: options.UserFolderOption = None,
    models: options.ModelsOption = None,
) -> None:
    """Have your own language model rate a random sample of sessions. Reports then use its ratings."""
    selection = rows.Selection.of(locals() | {"content": True})
    if selection.named.service:
        raise InputError(
            "A running service judges by itself. Give netlift serve --judge-endpoint and --judge-model."
        )
    if math.isnan(share + (budget or 0) + timeout):
        raise InputError("--share, --budget and --timeout take numbers.")
    # Imported here so that --help stays quick.
    from netlift_estimator._http.language_models import LanguageModel
    from netlift_estimator._judge.instructions import Instructions
    from netlift_estimator._judge.judging import KEY, Allowance, Judge, Pass
    from netlift_estimator._judge.sample import ratable
    from netlift_estimator._model.families import Families

    store = selection.named.ratings
    store.check()
    families = Families.load(models) if models else selection.named.served_families()
    own = Judge(Instructions.of(model, criteria), store, families)
    own.check_budget(budget, "--budget")
    with LanguageModel(
        endpoint, model, key_variable=KEY, api=api.value if api else None, timeout=timeout
    ) as client:
        found = selection.rows()
        if not (subjects := ratable(found)):
            raise InputError(
                "No session has both text and an age past the horizon, so there is nothing to judge. Text is "
                "captured with netlift.init(capture_content=True)."
            )
        sessions = {each.subject: each for each in selection.read}
        work = Pass(
            own, subjects, sessions.get, Allowance(share, limit, math.inf if budget is None else budget)
        )
        priced = own.cost(Usage(1, 1)) is not None
        if dry_run:
            for number, text in enumerate(work.planned()):
                if not number:
                    print("Instructions", *map(printable, own.instructions.text.splitlines()), sep="\n")
                print(f"\nConversation {number + 1}", *map(printable, text.split("\n")), sep="\n")
            print(f"\nNothing was sent. {_summary(work.tally, 'would be judged', 'about ', priced=priced)}")
        else:
            with counting("Judging", work.tally.due) as show:
                work.run(client, lambda tally: show(tally.judged + tally.unjudged.total()))
    if (failure := work.tally.failure) and failure.is_misconfigured:
        raise InputError(f"The endpoint {failure}. Check --endpoint, --model, --api and {KEY}.")
    if not dry_run:
        print(_summary(work.tally, "were judged", "", priced=priced))
        if work.tally.judged or work.tally.known:
            again = selection.command("report")
            print(printable(f"The ratings are in {store.path}. Next: {again}"))
    print_warnings([*_warnings(work.tally, len(found.sessions) - len(subjects))])


def _summary(tally: "Tally", verb: str, about: str, *, priced: bool) -> str:
    cost = f" and {about}{in_unit(tally.dollars, 'dollars')}" if priced else ", at an unknown price"
    before = f" {tally.known:,} had been judged before." * bool(tally.known)
    end = f" It stopped at {tally.stopped}; another run goes on from there." * bool(
        tally.stopped and not tally.failure
    )
    spent = f", for {about}{tally.tokens:,} tokens{cost}" * bool(tally.tokens)
    return f"{tally.judged:,} of {tally.sessions:,} sessions {verb}{spent}.{before}{end}"


def _warnings(tally: "Tally", left_out: int) -> Iterator[str]:
    if tally.failure:
        yield f"The endpoint {tally.failure}, so the rest were left unjudged. Another run goes on from there."
    for reason, count in tally.unjudged.most_common(5):
        yield f"{count:,} session(s) are unjudged, as {reason}."
    if left_out:
        yield f"{left_out:,} session(s) have no text or are younger than the horizon, and could not be drawn."
