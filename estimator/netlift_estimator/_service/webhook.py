"""Posts each decision to the webhook, from a thread of its own, until the receiver has taken it."""

import logging
import threading
from html import escape
from typing import Self

from msgspec.structs import asdict

from netlift_estimator._http import Client, Policy, RequestError, cause
from netlift_estimator._model.errors import InputError
from netlift_estimator._tuning.history import Notice
from netlift_estimator._tuning.store import HistoryStore

logger = logging.getLogger(__name__)

_POLICY = Policy(connect=3, read=5, total=5)
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 60.0


class Webhook:
    """The URL is a secret, so no message shows any of it."""

    def __init__(self, url: str, store: HistoryStore) -> None:
        self._url, self._store = url, store
        self.waiting = 0
        """Decisions that the receiver has not taken."""
        self._taken: set[str] = set()
        """Those that it has, while the history could not be written."""
        self._due = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="netlift-webhook", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Waits for a post under way, or the next start would repeat it."""
        self._stopping = True
        self._due.set()
        self._thread.join()

    def send_soon(self) -> None:
        self._due.set()

    def _work(self) -> None:
        told, wait = None, _FIRST_WAIT
        with Client(_POLICY) as client:
            while not self._stopping:
                self._due.clear()
                try:
                    problem = self._send(client)
                except RequestError as error:
                    problem = f"no answer came ({error.kind})"
                except InputError as error:
                    problem = str(error).rstrip(".")
                except Exception as error:
                    problem = cause(error)
                if problem and problem != told:
                    logger.warning(
                        "A decision did not reach the webhook: %s. It is kept and retried.", problem
                    )
                if not self._stopping:
                    self._due.wait(wait if problem else _LONGEST_WAIT)
                told, wait = problem, min(2 * wait, _LONGEST_WAIT) if problem else _FIRST_WAIT

    def _send(self, client: Client) -> str | None:
        """In order. Gives what went wrong, if anything."""
        self.waiting = len(self._store.read().notices)
        if not self.waiting:
            return None
        with self._store.sending() as alone:
            for notice in self._store.read().notices if alone else ():
                if self._stopping:
                    break
                if notice.id not in self._taken:
                    with client.stream("POST", self._url, _message(notice)) as response:
                        if not 200 <= response.status < 300:
                            return f"it answered HTTP {response.status}"
                    self._taken.add(notice.id)
                with self._store.changing() as history:
                    history.notices = [each for each in history.notices if each.id != notice.id]
                self._taken.remove(notice.id)
                self.waiting = len(history.notices)
        return None


def _message(notice: Notice) -> dict[str, object]:
    """Slack reads <!channel> in any text as a call to everyone, and takes the three escapes of HTML."""
    fields = asdict(notice)
    return {"text": escape(fields.pop("text"), quote=False), "mrkdwn": False, "netlift": fields}
