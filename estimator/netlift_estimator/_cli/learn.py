"""`netlift audit learn`."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from netlift._shared.signals.classifier import Classifier
from netlift_estimator._cli import options, rows
from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._cli.sessions import Format
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.ratings import JUDGE, LABELS, OUTCOME
from netlift_estimator._views.console import open_console, plain_table, printable

if TYPE_CHECKING:
    from netlift_estimator._audit.learning.lessons import Lesson
    from netlift_estimator._audit.learning.trial import Trial


def learn(
    sources: options.SourceNames,
    output: Annotated[Path, typer.Option(metavar="FILE", help="A new classifier file.")] = Path(
        "classifier.toml"
    ),
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A labelled sheet to learn from too.")
    ] = None,
    measure: Annotated[
        str | None, typer.Option(metavar="NAME", help="An outcome of your own that tells true success.")
    ] = None,
    format: Annotated[Format, typer.Option(help="json prints one object.")] = Format.TABLE,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    where: options.WhereOption = None,
    classifier: options.ClassifierOption = None,
    user_folder: options.UserFolderOption = None,
    outcomes_file: options.OutcomesFileOption = None,
    config: options.ConfigOption = None,
    id: options.IdOption = None,
) -> None:
    """Fit the score to your labels, judged sessions or true outcomes, and write it out if it is better."""
    selection = rows.Selection.of(locals() | {"content": True})
    if output.suffix != ".toml" or output.exists() or not output.parent.is_dir():
        raise InputError(f"{output}: give --output a new file that ends in .toml, in a folder that exists.")
    # Imported here so that --help stays quick.
    from threadpoolctl import threadpool_limits

    from netlift_estimator._audit.learning.file import classifier_file
    from netlift_estimator._audit.learning.fitting import fit
    from netlift_estimator._audit.learning.trial import FEWEST_SESSIONS, held_out_trial

    notes = Notes()
    own = replace(selection.named.labeller.classifier.configuration, learnt=None)
    lessons = list(_lessons(selection, Classifier(own), sheet, notes))
    if len(lessons) < FEWEST_SESSIONS:
        few = f"{len(lessons):,} sessions have both text and a label, and this needs {FEWEST_SESSIONS}."
        cure = "Label more in the explorer, run netlift judge, or give --sheet or --measure."
        raise InputError(" ".join([few, cure, *notes.messages()]))
    with threadpool_limits(1):
        trial = held_out_trial(lessons)
        learnt = fit(lessons) if trial.is_better else None
    if learnt:
        try:
            output.write_text(classifier_file(own, learnt), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{output} cannot be written: {error.strerror}.") from None
    languages = learnt.languages if learnt else ()
    if format is Format.JSON:
        written = {"written": str(output) if learnt else None, "languages": languages}
        print_json(asdict(trial) | written | {"warnings": notes.messages()}, indent=2)
    else:
        _print(trial)
        added = f", which also reads {', '.join(languages)}" * bool(languages)
        wrote = f"Wrote {output}{added}. Give it to netlift.init(classifier=...) and to --classifier."
        print(printable(wrote) if learnt else "That is no gain beyond chance, so no file was written.")
    print_warnings(notes.messages())


def _lessons(
    selection: rows.Selection, rules: Classifier, sheet: Path | None, notes: Notes
) -> Iterator["Lesson"]:
    from netlift_estimator._audit.labels import audited_sessions
    from netlift_estimator._audit.learning.lessons import lesson_of
    from netlift_estimator._audit.sheet import read_sheet
    from netlift_estimator._judge.sample import MOST_EXAMPLES, in_random_order, ratable
    from netlift_estimator._outcomes.rated import measures_in, values_of
    from netlift_estimator._pipeline.remote import fetch_examples
    from netlift_estimator._views.documents import session_document

    labels, found = read_sheet(sheet, notes) if sheet else None, selection.rows()
    if url := selection.service():
        sessions = fetch_examples(url, selection.query)
    else:
        read = {each.subject: each for each in selection.read}
        sessions = [read[each] for each in in_random_order(ratable(found))]
    audited = (
        {
            (each.agent, each.id): each
            for each in audited_sessions(labels, map(session_document, sessions), notes)
        }
        if labels
        else {}
    )
    trusted = {table.agent for table in found.tables if JUDGE in table.measures}
    truths = {
        (table.agent, id): float(value)
        for table in found.tables
        for measure in table.measures
        if measure.startswith(OUTCOME)
        for id, value in zip(table.id, values_of(table, measure), strict=True)
        if not math.isnan(value)
    }
    for table in found.tables:
        if JUDGE in measures_in(table) and table.agent not in trusted:
            notes.add(
                "The judge's ratings were left out, as reports do not trust it.", f"agent {table.agent}"
            )
    taken = 0
    for session in sessions:
        key = session.agent, session.id
        judged, labelled = (
            session.ratings.get(JUDGE) if session.agent in trusted else None,
            session.ratings.get(LABELS),
        )
        if lesson := lesson_of(
            session, rules, judged=judged, labelled=labelled, audited=audited.get(key), truth=truths.get(key)
        ):
            yield lesson
            if (taken := taken + 1) == MOST_EXAMPLES:
                notes.add(f"It learnt from a random {MOST_EXAMPLES:,} sessions, the most that it takes.")
                return


def _print(trial: "Trial") -> None:
    table = plain_table(
        "", f"Held out, of {trial.sessions:,} sessions", "before", "after", "90% interval of the change"
    )
    for name, change in (
        ("Correlation of the score with your measure", trial.correlation),
        ("Typical error of a session's score", trial.error),
        (
            "Share of sessions that get a score",
            trial.scored if min(trial.scored.before, trial.scored.after) < 0.995 else None,
        ),
        (f"Objections found, F1 on {trial.messages:,} messages", trial.objections),
    ):
        if change:
            table.add_row(
                name,
                f"{change.before:.2f}",
                f"{change.after:.2f}",
                f"{change.lower:+.2f} to {change.upper:+.2f}",
            )
    open_console().print(table)
