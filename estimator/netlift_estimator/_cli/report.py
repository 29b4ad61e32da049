"""`netlift report`."""

import sys
from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from netlift_estimator._cli import rows
from netlift_estimator._cli.options import (
    ClassifierOption,
    SinceOption,
    UntilOption,
    UserFolderOption,
    WhereOption,
)
from netlift_estimator._cli.output import print_json, print_warnings
from netlift_estimator._model.errors import InputError
from netlift_estimator._views.breakdown import print_rates, write_rates
from netlift_estimator._views.console import open_console
from netlift_estimator._views.documents import report_document
from netlift_estimator._views.markdown import report_markdown
from netlift_estimator._views.spreadsheet import write_csv
from netlift_estimator._views.terminal import print_report


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    HTML = "html"
    MARKDOWN = "markdown"


class Group(StrEnum):
    PROJECT = "project"
    RELEASE = "release"
    WEEK = "week"


def report(
    sources: rows.SourcesArgument,
    format: Annotated[Format, typer.Option(help="markdown is a summary to paste.")] = Format.TABLE,
    by: Annotated[
        Group | None, typer.Option(help="Give plain rates for each, in place of estimates.")
    ] = None,
    since: SinceOption = None,
    until: UntilOption = None,
    where: WhereOption = None,
    horizon: rows.HorizonOption = None,
    classifier: ClassifierOption = None,
    user_folder: UserFolderOption = None,
    models: rows.ModelsOption = None,
    arm: rows.ArmOption = None,
    outcome: rows.OutcomeOption = None,
    covariates: rows.CovariatesOption = None,
    user: rows.UserOption = None,
    id: rows.IdOption = None,
    time: rows.TimeOption = None,
    probability: rows.ProbabilityOption = None,
) -> None:
    """Estimate each model's effect on users, once, from traces, logs or a table of sessions."""
    selection = rows.Selection(
        sources=sources,
        since=since,
        until=until,
        where=where,
        horizon=horizon,
        classifier=classifier,
        user_folder=user_folder,
        models=models,
        arm=arm,
        outcome=outcome,
        covariates=covariates,
        user=user,
        id=id,
        time=time,
        probability=probability,
    )
    if by:
        _breakdown(selection, by, format)
        return
    result = selection.report()
    if format is Format.JSON:
        print_json(report_document(result), indent=2)
    elif format is Format.CSV:
        write_csv(result, sys.stdout)
    elif format is Format.HTML:
        from netlift_estimator._views.page import report_page

        print(report_page(result, datetime.now(UTC).timestamp()).decode())
    elif format is Format.MARKDOWN:
        print(report_markdown(result))
    else:
        print_report(result, open_console())
    print_warnings(result.warnings)


def _breakdown(selection: rows.Selection, by: Group, format: Format) -> None:
    # Imported here so that --help stays quick.
    from netlift_estimator._analysis.breakdown import break_down
    from netlift_estimator._analysis.power import outlooks

    if format in (Format.HTML, Format.MARKDOWN):
        raise InputError("--by has no page or summary. Use --format table, json or csv.")
    if selection.is_table and by is not Group.WEEK:
        raise InputError(f"--by {by} needs traces or logs, as a table of sessions names no {by}.")
    if selection.is_table and not selection.time:
        raise InputError("--by week needs the table's --time COL.")
    loaded = selection.rows()
    rates = break_down(loaded.tables, by, loaded.metrics)
    warnings = list(loaded.warnings)
    if young := sum(int(table.young.sum()) for table in loaded.tables):
        warnings.append(f"{young:,} sessions are short of the horizon. --horizon 0 includes them.")
    if unassigned := sum(int((~table.young & ~table.assigned()).sum()) for table in loaded.tables):
        warnings.append(f"{unassigned:,} sessions name no model or other arm, and are left out.")
    warnings += outlooks(loaded.tables)

    if format is Format.JSON:
        print_json({"by": by, "rates": list(map(asdict, rates)), "warnings": warnings}, indent=2)
    elif format is Format.CSV:
        write_rates(rates, sys.stdout)
    else:
        print_rates(rates, by, open_console())
    print_warnings(warnings)
