"""`netlift report`."""

import sys
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from netlift_estimator._cli import options, rows
from netlift_estimator._cli.output import print_json, print_summary, print_warnings
from netlift_estimator._views.console import open_console
from netlift_estimator._views.documents import report_document
from netlift_estimator._views.markdown import report_markdown
from netlift_estimator._views.spreadsheet import write_csv
from netlift_estimator._views.terminal import print_report, print_segments


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    HTML = "html"
    MARKDOWN = "markdown"


class AgentRole(StrEnum):
    COVARIATE = "covariate"
    ARM = "arm"


def report(
    sources: options.SourcesArgument = None,
    format: Annotated[Format, typer.Option(help="markdown is a summary to paste.")] = Format.TABLE,
    full: Annotated[bool, typer.Option("--full", help="Every table and warning, not a summary.")] = False,
    by: options.ByOption = None,
    agent_as: Annotated[
        AgentRole | None,
        typer.Option(help="One leaderboard for all agents: of their models, or of the agents."),
    ] = None,
    since: options.SinceOption = None,
    until: options.UntilOption = None,
    where: options.WhereOption = None,
    horizon: options.HorizonOption = None,
    workers: options.WorkersOption = None,
    cluster: options.ClusterOption = None,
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
    """Estimate each model's effect on users, once, from traces, logs or a table of sessions."""
    selection = rows.Selection.of(locals())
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
    elif full or by:
        (print_report if full else print_segments)(result, open_console())
    else:
        print_summary(result, selection.next_step())
        return
    print_warnings(result.warnings)
