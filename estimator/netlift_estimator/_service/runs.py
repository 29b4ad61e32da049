"""The scheduled job: from a backend's spans to the snapshot that every endpoint reads."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from netlift_estimator._analysis.stability import rank_stability
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.results import Report
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline import scoring
from netlift_estimator._service.settings import Settings
from netlift_estimator._service.window import Window
from netlift_estimator._tuning.tuner import Tuner

logger = logging.getLogger(__name__)


class Stopping(Exception):
    """The service stopped before the run ended."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    report: Report
    rows: scoring.Rows
    finished_at: float
    run_seconds: float


@dataclass(frozen=True, slots=True)
class State:
    snapshot: Snapshot | None = None
    """From the last run that succeeded."""
    runs_failed: int = 0
    last_run_failed: bool = False


class Runs:
    """Runs at once and then every interval. `state` is replaced whole, so readers need no lock."""

    def __init__(self, window: Window, settings: Settings, tuner: Tuner) -> None:
        self.tuner = tuner
        self.state = State()
        self.after_run: Callable[[], None] = lambda: None
        self.window = window
        self._settings = settings
        self._lock = threading.Lock()
        self._requested: Future[Report] | None = None
        self._stopping = False
        self._scheduler = BackgroundScheduler(
            # With one thread, a requested run cannot overlap a periodic one.
            executors={"default": ThreadPoolExecutor(1)},
            job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
            timezone=UTC,
        )

    def __enter__(self) -> Self:
        self._scheduler.add_job(
            self._run,
            "interval",
            name="estimate",
            seconds=self._settings.interval.total_seconds(),
            next_run_time=datetime.now(UTC),
        )
        self._scheduler.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopping = True
        # APScheduler raises in its own thread if it is shut down while it hands out a one-off job.
        self._scheduler.remove_all_jobs()
        self._scheduler.shutdown()
        if self._requested is not None:
            self._requested.set_exception(Stopping())

    def request(self) -> Future[Report]:
        """The result of a run that starts after this call. Callers that wait together share a run."""
        with self._lock:
            if self._stopping:
                raise Stopping
            if self._requested is None:
                self._requested = Future()
                # One caller that gives up must not cancel the run for the others.
                self._requested.set_running_or_notify_cancel()
                self._scheduler.add_job(self._run, name="estimate now")
            return self._requested

    def request_soon(self) -> None:
        with suppress(Stopping):
            self.request()

    def _run(self) -> None:
        with self._lock:
            result, self._requested = self._requested or Future(), None
        try:
            snapshot = self._take_snapshot()
        except Stopping as error:
            result.set_exception(error)
        except Exception as error:
            unexpected = not isinstance(error, InputError)
            logger.error("A run failed, and the last estimates stay: %s", error, exc_info=unexpected)
            self.state = replace(self.state, runs_failed=self.state.runs_failed + 1, last_run_failed=True)
            result.set_exception(error)
        else:
            self.state = replace(self.state, snapshot=snapshot, last_run_failed=False)
            result.set_result(snapshot.report)
        self.after_run()

    def _take_snapshot(self) -> Snapshot:
        began = time.monotonic()
        now = time.time_ns()
        rows = self.window.refreshed(now, self._check_not_stopping)
        report = rows.report()
        try:
            report = replace(
                report, experiments=self.tuner.step(self.window.scored(), rows.failures, now / SECOND)
            )
        except InputError as error:
            logger.error("Prompt experiments are not being decided: %s", error)
            report = replace(
                report, warnings=[f"Prompt experiments are not being decided: {error}", *report.warnings]
            )
        if last := self.state.snapshot:
            report = replace(report, stability=rank_stability(last.report, report))
        return Snapshot(report, rows, finished_at=time.time(), run_seconds=time.monotonic() - began)

    def _check_not_stopping(self) -> None:
        if self._stopping:
            raise Stopping
