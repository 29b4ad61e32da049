"""What damage has cost a data folder: entered once, told while it matters, and deleted in the end."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from netlift_estimator._backends.clickhouse.mending import broken_parts
from netlift_estimator._model.notes import Notes
from netlift_estimator._store.files import writing_to
from netlift_estimator._store.folder import DAMAGED
from netlift_estimator._store.ledger.store import Ledger, Loss

_CURE = (
    f"The files are in the data folder's {DAMAGED}/. Check the disk, and restore a backup or send them again."
)
_SENTENCES = {
    ("spans", True): "Lost {n} stored span(s) to damaged files. Sessions that a run had read are kept.",
    ("spans", False): "Lost stored spans to {n} damaged part(s). Sessions that a run had read are kept.",
    (
        "sessions",
        True,
    ): "Lost {n} session(s) to a damaged ledger. Those that still have spans are read again.",
    ("sessions", False): "Lost the whole ledger to damage. Sessions that still have spans are read again.",
}


def known_losses(folder: Path, ledger: Ledger, now: int) -> list[Loss]:
    """Enters the parts that were set aside since the last call. Call it inside a transaction."""
    parts = broken_parts(folder / DAMAGED)
    ledger.add_losses(Loss(part.name, now, "spans", f"of {part.day}", part.spans or None) for part in parts)
    return ledger.losses()


def note_losses(losses: list[Loss], notes: Notes) -> None:
    for loss in losses:
        if loss.number != 0:
            notes.add(
                f"{_SENTENCES[loss.what, loss.number is not None]} {_CURE}", loss.place, loss.number or 1
            )


def delete_damaged(folder: Path, unless: Iterable[str] = ()) -> None:
    """Deletes all that was set aside, unless one of these names is among it."""
    damaged = folder / DAMAGED
    if damaged.exists() and not any((damaged / name).exists() for name in unless):
        with writing_to(folder):
            shutil.rmtree(damaged)
