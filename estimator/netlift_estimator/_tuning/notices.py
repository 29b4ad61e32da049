"""Every decision is logged, and saved for the webhook in the same write as the decision itself."""

import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from netlift_estimator._model.experiment import Decision, ExperimentStatus
from netlift_estimator._tuning.history import History, Notice
from netlift_estimator._tuning.store import HistoryStore
from netlift_estimator._tuning.views import all_statuses
from netlift_estimator._views.console import printable

logger = logging.getLogger(__name__)

_HAPPENED: dict[Decision, str] = {
    "won": "has a winner",
    "promoted": "is promoted",
    "rolled_back": "is rolled back",
    "futile": "found no gain",
    "halted": "is halted",
    "stopped": "has stopped",
    "kept": "is kept",
    "lost": "no longer applies",
}


@contextmanager
def announcing(store: HistoryStore, send_soon: Callable[[], None] | None) -> Iterator[History]:
    """As `store.changing`. Without `send_soon` there is no webhook, and nothing waits for one."""
    with store.changing() as history:
        known = set(map(_event, all_statuses(history)))
        yield history
        made = [
            each for each in all_statuses(history) if each.decision != "running" and _event(each) not in known
        ]
        notices = [_notice(each) for each in sorted(made, key=lambda each: each.began or 0)]
        history.notices += notices if send_soon else []
    for notice in notices:
        logger.warning("%s", notice.text)
    if notices and send_soon:
        send_soon()


def _event(status: ExperimentStatus) -> tuple[object, ...]:
    return status.agent, status.component, status.id, status.decision, status.decided


def _notice(status: ExperimentStatus) -> Notice:
    subject = (
        f"{status.challenger} of the prompt {status.prompt}"
        if status.prompt is not None
        else f"The test of {status.component} ({status.id})"
    )
    place = f" in {status.environment}" if status.environment else ""
    return Notice(
        secrets.token_hex(8),
        printable(f"{status.agent}{place}: {subject} {_HAPPENED[status.decision]}. {status.reason}"),
        status.agent,
        status.component,
        status.id,
        status.decision,
        status.decided,
    )
