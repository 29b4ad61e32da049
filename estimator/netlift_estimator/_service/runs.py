"""The scheduled job: from a backend's spans to the snapshot that every endpoint reads."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from netlift_estimator._analysis.stability import rank_stability
from netlift_estimator._explorer.source import Older, View
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.experiment import ExperimentStatus
from netlift_estimator._model.results import Report
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline import scoring
from netlift_estimator._service.forgetting import forget_strays
from netlift_estimator._service.judging import Judging
from netlift_estimator._service.settings import Settings
from netlift_estimator._service.webhook import Webhook
from netlift_estimator._service.window import Window
from netlift_estimator._stats.forecast import RECENT
from netlift_estimator._tuning.tuner import Tuner
from netlift_estimator._tuning.views import latest_changes

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Stopping(Exception):
    """The service stopped before the run ended."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    report: Report
    rows: scoring.Rows
    finished_at: float
    run_seconds: float
    spans_read: int
    """Those that had arrived when it began."""
    view: View
    """The same for the explorer, whose pages then need no wait."""
    estimated: Report
    """For the next run, if its tables are the same."""


@dataclass(frozen=True, slots=True)
class State:
    snapshot: Snapshot | None = None
    """From the last run that succeeded."""
    runs_failed: int = 0
    failure: str | None = None
    """Why the last run failed, if it did."""

    @property
    def last_run_failed(self) -> bool:
        return self.failure is not None


class Runs:
    """Runs at once and then every interval. `state` is replaced whole, so readers need no lock."""

    def __init__(
        self,
        window: Window,
        settings: Settings,
        tuner: Tuner,
        webhook: Webhook | None = None,
        arrived: Callable[[], int] = int,
        judging: Judging | None = None,
    ) -> None:
        """`arrived` counts the spans that have been stored."""
        self.tuner, self.webhook, self._judging = tuner, webhook, judging
        self.state = State()
        self.after_run: Callable[[], None] = lambda: None
        self.arrived = arrived
        self.window = window
        self._settings = settings
        self._changed = threading.Condition()
        self._working = threading.Lock()
        self._requested: Future[Report] | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._repeat, name="netlift-runs", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_soon()
        self._thread.join()
        # An erasure under way ends before the folder is closed.
        with self._working:
            if self._requested is not None:
                self._requested.set_exception(Stopping())

    def stop_soon(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def request(self) -> Future[Report]:
        """The result of a run that starts after this call. Callers that wait together share a run."""
        with self._changed:
            if self._stopping:
                raise Stopping
            if self._requested is None:
                self._requested = Future()
                # One caller that gives up must not cancel the run for the others.
                self._requested.set_running_or_notify_cancel()
                self._changed.notify()
            return self._requested

    def between_runs(self, work: Callable[[], T], *, erases: bool) -> T:
        """If the work `erases` sessions, no answer that follows has them."""
        with self._working:
            if self._stopping:
                raise InputError("The service is stopping.")
            done = work()
            if erases:
                self.window.reload()
                self._run(result := Future[Report]())
                if result.exception():
                    self.state = replace(self.state, snapshot=None)
            return done

    def request_soon(self) -> None:
        with suppress(Stopping):
            self.request()

    def _repeat(self) -> None:
        """On the monotonic clock, so that no step of the time of day holds runs up."""
        due, interval = time.monotonic(), self._settings.interval.total_seconds()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._requested or self._stopping, due - time.monotonic())
                if self._stopping:
                    return
                result, self._requested = self._requested or Future(), None
            periodic = time.monotonic() >= due
            with self._working:
                self._run(result)
            if periodic:
                # Ticks that a long run let pass are left out.
                due += interval * (1 + (time.monotonic() - due) // interval)

    def _run(self, result: Future[Report]) -> None:
        try:
            snapshot = self._take_snapshot()
        except Exception as error:
            if self._stopping:
                result.set_exception(Stopping())
                return
            unexpected = not isinstance(error, InputError)
            logger.error("A run failed, and the last estimates stay: %s", error, exc_info=unexpected)
            # Only netlift's own messages are known to hold no secret.
            failure = "see the service's log." if unexpected else str(error)
            self.state = replace(self.state, runs_failed=self.state.runs_failed + 1, failure=failure)
            result.set_exception(error)
        else:
            self.state = replace(self.state, snapshot=snapshot, failure=None)
            result.set_result(snapshot.report)
        self.after_run()

    def _take_snapshot(self) -> Snapshot:
        began, arrived = time.monotonic(), self.arrived()
        keeper = self.window.keeper
        now = keeper.clock.now()
        if keeper.despite_damage(lambda: forget_strays(keeper, self.tuner.store), self.window.reload):
            self.window.reload()
        rows = self.window.refreshed(now, self._check_not_stopping)
        chosen = self.window.chosen
        last = self.state.snapshot
        estimated = last.estimated if last and rows.asks_the_same(last.rows) else rows.estimated()
        report, rows = chosen.described(rows.report(estimated)), rows.warned(chosen)
        try:
            scored = self.window.scored()
            self.tuner.guard_ramps(rows, scored, now / SECOND)
            experiments = self.tuner.step(
                scored, rows.failures, now / SECOND, report.experiments, chosen.environments
            )
            report = replace(
                report, experiments=experiments, changes=latest_changes(self.tuner.store.read_lately())
            )
            said = _losses(experiments, now / SECOND)
        except InputError as error:
            logger.error("Experiments are not being decided: %s", error)
            said = [f"Experiments are not being decided: {error}"]
        if self._judging:
            said += filter(None, [self._judging.trouble])
            self._judging.judge_soon(rows)
        report = replace(report, warnings=[*said, *report.warnings])
        if last:
            report = replace(report, stability=rank_stability(last.report, report))
        count, first, newest = self.window.ledger.before(since := self.window.period[0])
        older = Older(count, first / SECOND, newest / SECOND) if count else None
        view = View(report, rows, time.time(), since, older=older)
        return Snapshot(report, rows, view.made_at, time.monotonic() - began, arrived, view, estimated)

    def _check_not_stopping(self) -> None:
        if self._stopping:
            raise Stopping


def _losses(experiments: list[ExperimentStatus], now: float) -> list[str]:
    """For a week only, as the lines may have been moved into the default."""
    return [
        f"{each.agent}: {each.challenger} of the prompt {each.prompt} no longer applies. {each.reason}"
        for each in experiments
        if each.decision == "lost" and each.ended is None and (each.began or 0) > now - RECENT
    ]
