"""Has the judge rate new sessions after each run, in a thread of its own so that no run waits for it."""

import logging
import math
import threading
from typing import Self

from netlift_estimator._http.language_models import LanguageModel
from netlift_estimator._judge.instructions import Instructions
from netlift_estimator._judge.judging import KEY, Allowance, Judge, Pass
from netlift_estimator._judge.sample import ratable
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.ratings import Subject
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scoring import Rows
from netlift_estimator._service.settings import Settings
from netlift_estimator._service.window import Window

logger = logging.getLogger(__name__)

_QUIET = 600 * SECOND
"""A session that may go on is not paid for yet."""
_RETRY_AFTER = 6 * 3600 * SECOND
_REST_SECONDS = 600


class Judging:
    def __init__(self, window: Window, settings: Settings) -> None:
        """Raises `InputError`."""
        model, keeper = str(settings.judge_model), window.keeper
        instructions = Instructions.of(model, settings.judge_criteria)
        self._judge = Judge(instructions, keeper.ratings, window.families, keeper.clock.now)
        self._judge.check_budget(settings.judge_budget, "--judge-budget")
        self._model = LanguageModel(
            str(settings.judge_endpoint),
            model,
            key_variable=KEY,
            api=settings.judge_api,
            origin="--judge-endpoint",
        )
        self._window, self._settings = window, settings
        self._rows: Rows | None = None
        self._wanted, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="netlift-judge", daemon=True)
        self.trouble = ""
        """Of the latest pass, for the report."""

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._wanted.set()
        self._model.close()
        self._thread.join()

    def judge_soon(self, rows: Rows) -> None:
        self._rows = rows
        self._wanted.set()

    def _repeat(self) -> None:
        while self._wanted.wait() and not self._stopping.is_set():
            self._wanted.clear()
            rows, self._rows = self._rows, None
            try:
                failure = self._pass(rows) if rows else ""
            except Exception as error:
                unexpected = not isinstance(error, InputError)
                logger.error("The judge failed: %s", error, exc_info=unexpected)
                failure = "The judge failed. See the service's log."
            if failure and not self._stopping.is_set():
                self.trouble = failure
                logger.warning("%s", failure)
                self._stopping.wait(_REST_SECONDS)

    def _pass(self, rows: Rows) -> str:
        """Gives what stopped it, if that calls for a rest."""
        settings, now = self._settings, self._judge.now()
        requests, dollars = self._judge.store.spent_in_day(now)
        budget = math.inf if settings.judge_budget is None else settings.judge_budget
        allowance = Allowance(settings.judge_share, max(0, settings.judge_limit - requests), budget - dollars)
        # With no horizon, estimates do not wait either.
        busy = set(rows.sessions.take(rows.sessions.end > now - _QUIET).subjects() if rows.horizon else ())
        subjects = [each for each in ratable(rows) if each not in busy]
        no_text = rows.sessions and not rows.sessions.has_text.any()
        self.trouble = "The judge has nothing to read, as no session has captured text." if no_text else ""
        tally = Pass(self._judge, subjects, self._load, allowance, now - _RETRY_AFTER).run(self._model)
        if not tally.failure:
            return ""
        cure = (
            f"Check its settings and {KEY}." if tally.failure.is_misconfigured else "It is tried again later."
        )
        return f"The judge's endpoint {tally.failure}, so new sessions are unjudged. {cure}"

    def _load(self, subject: Subject) -> Session | None:
        found = self._window.named([(subject.agent, subject.id)])
        return next(
            (each for each in found if each.subject == subject and any(turn.text for turn in each.turns)),
            None,
        )
