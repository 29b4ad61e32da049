"""The latest run as readers see it: with the service's own troubles, and for any period and filter."""

from dataclasses import replace

from starlette.exceptions import HTTPException

from netlift_estimator._model.durations import moment_in_words
from netlift_estimator._model.where import EXPERIMENT
from netlift_estimator._pipeline.query import Query
from netlift_estimator._service.access import Access
from netlift_estimator._service.queries import Queries
from netlift_estimator._service.runs import Runs, Snapshot


class Snapshots:
    """For any thread."""

    def __init__(self, runs: Runs, access: Access, queries: Queries) -> None:
        self._runs, self._access, self._queries = runs, access, queries

    def latest(self) -> Snapshot:
        state = self._runs.state
        if state.snapshot is None:
            why = "every run has failed: see its log" if state.runs_failed else "its first run is under way"
            raise HTTPException(503, f"The service has no estimate yet, as {why}.\n", {"Retry-After": "1"})
        return state.snapshot

    def narrowed(self, snapshot: Snapshot, query: Query, *, estimated: bool = True) -> Snapshot:
        chosen, rows = self._queries.rows(query)
        report = chosen.described(rows.report()) if estimated else snapshot.report
        if set(query.where.keys) <= {"agent", EXPERIMENT}:
            # A decision rests on all of a test's sessions, and stands once it is made.
            made = {
                (each.agent, each.component, each.id): each for each in reversed(snapshot.report.experiments)
            }
            own = (
                replace(made.get((each.agent, each.component, each.id), each), current=each.current)
                for each in report.experiments
            )
            report = replace(report, experiments=list(own))
        return replace(snapshot, report=report, rows=rows.warned(chosen))

    def troubles(self) -> list[str]:
        state, found = self._runs.state, []
        if state.last_run_failed:
            since = (
                f" These figures date from {moment_in_words(old.finished_at)}."
                if (old := state.snapshot)
                else ""
            )
            found.append(f"The latest run failed: {state.failure}{since}")
        if refused := self._access.exports_refused:
            found.append(
                f"{refused:,} export(s) were refused for a wrong or missing write token since the service "
                "started, so sessions may be missing. Its log names the sender."
            )
        return found

    def with_troubles(self, snapshot: Snapshot) -> Snapshot:
        if not (warnings := self.troubles()):
            return snapshot
        report = replace(snapshot.report, warnings=[*warnings, *snapshot.report.warnings])
        rows = replace(snapshot.rows, warnings=[*warnings, *snapshot.rows.warnings])
        return replace(snapshot, report=report, rows=rows)
