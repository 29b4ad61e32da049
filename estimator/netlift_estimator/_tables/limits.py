"""How large a table may be."""

from pathlib import Path

from netlift_estimator._model.errors import InputError

MOST_BYTES = 1 << 30
"""Once unpacked. Of a Parquet file, only the columns that are read count."""
MOST_ROWS = 2_000_000
MOST_COLUMNS = 20_000
MOST_COVARIATES = 100
LONGEST_LINE = 64 << 20


def check_bytes(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{path} holds over {MOST_BYTES >> 30} GiB, the limit for a table. "
            "Export only the columns that you name, or a shorter period."
        )


def check_rows(path: Path, rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"{path} has over {MOST_ROWS:,} rows, the limit for a table. "
            "Export a shorter period, or a random sample of the users."
        )
