"""A DataFrame of sessions in, a DataFrame of estimates out."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

_CONSTANT = ("agent", "component", "metric", "task_type")


def estimate(
    frame: "DataFrame",
    *,
    arm: str,
    outcome: str,
    covariates: str | Sequence[str] = (),
    user: str | None = None,
    time: str | None = None,
    probability: str | None = None,
    models: str | PathLike[str] | None = None,
) -> "DataFrame":
    """Each arm's net improvement in `outcome`, from one row per session. The arguments name columns.

    `covariates` were known before the arm was chosen. `probability` is the chance of the arm that the
    row got, and is missing where it was not randomised. `models` is a TOML file of aliases.

    The result has a row for each arm and basis; those marked `headline` are the ones to quote. A refused
    row has a missing `value` and gives the reason in `refused`. Warnings are issued, and kept in
    `attrs["warnings"]`. Raises InputError for data that cannot be read.
    """
    # Imported here so that importing the package stays light, and works without the extra.
    try:
        import pandas

        from netlift_estimator._pipeline.scoring import table_rows
    except ModuleNotFoundError as error:
        raise ImportError("estimate() needs netlift's extra [estimator].") from error
    from netlift_estimator._model.families import Families
    from netlift_estimator._model.notes import Notes
    from netlift_estimator._tables.sessions import Columns, read_frame

    if not isinstance(frame, pandas.DataFrame):
        raise TypeError(f"estimate() takes a pandas DataFrame, not {type(frame).__qualname__}.")
    names = (covariates,) if isinstance(covariates, str) else tuple(covariates)
    notes = Notes()
    rows = read_frame(frame, Columns(arm, outcome, names, user, None, time, probability), notes)
    report = table_rows(rows, notes, Families.load(None if models is None else Path(models))).report()
    result = pandas.DataFrame(map(asdict, report.estimates)).drop(columns=list(_CONSTANT))
    result = result.astype(dict.fromkeys(("value", "lower", "upper", "naive"), float))
    result.attrs["warnings"] = report.warnings
    for sentence in report.warnings:
        warnings.warn(sentence, stacklevel=2)
    return result
