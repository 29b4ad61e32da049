"""Starts the parts of the service, and stops them in the order that loses nothing."""

import socket
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Self

from netlift_estimator._backends.urls import check_cluster_use, open_backend
from netlift_estimator._labels.choice import labeller_named
from netlift_estimator._model.families import Families
from netlift_estimator._model.results import Report
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.span import DAY, SECOND
from netlift_estimator._outcomes.outcome_model import TRAINED, version_of
from netlift_estimator._service.access import Access
from netlift_estimator._service.commits import Committer
from netlift_estimator._service.guards import GrpcGuard, guard_otlp, guard_pages
from netlift_estimator._service.http_server import HttpServer
from netlift_estimator._service.intake import Intake
from netlift_estimator._service.judging import Judging
from netlift_estimator._service.network import listen, listening_address, local_url
from netlift_estimator._service.otlp_grpc import GrpcReceiver, check_grpc_port
from netlift_estimator._service.otlp_http import otlp_app
from netlift_estimator._service.pages import current_status, pages_app
from netlift_estimator._service.pushing import Pusher
from netlift_estimator._service.runs import Runs
from netlift_estimator._service.settings import Settings
from netlift_estimator._service.tls import load_tls
from netlift_estimator._service.webhook import Webhook
from netlift_estimator._service.window import Window
from netlift_estimator._store.clock import Clock
from netlift_estimator._store.folder import PROMPTS, opened_ledger, opened_store, serve_folder
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._store.manifest import Manifest, read_manifest, write_manifest
from netlift_estimator._tuning.store import HistoryStore
from netlift_estimator._tuning.tuner import Tuner
from netlift_estimator._workers import Workers

# For each of the three listeners, which keeps a stop inside the 30 seconds that Kubernetes allows.
_GRACE_SECONDS = 8


class Service:
    """Receiver, store, scheduler and pages, in background threads for the length of a `with` block.

    Entering raises `InputError` if a port or the data folder cannot be had. The URLs have no path.
    """

    url: str
    otlp_http_url = ""
    otlp_grpc_url = ""
    """Both stay empty with a `backend`, as nothing is received."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __enter__(self) -> Self:
        with ExitStack() as parts:
            self._start(parts)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def refresh(self) -> Report:
        """Has the scheduler run now, and returns that run's report or raises its error.

        The report covers every span that was acknowledged before the call.
        """
        return self._runs.request().result()

    def scored(self) -> list[SessionRow]:
        """The sessions behind the last report."""
        snapshot = self._runs.state.snapshot
        return snapshot.rows.settled if snapshot else []

    def _start(self, parts: ExitStack) -> None:
        settings = self.settings
        labeller, families = labeller_named(settings.classifier), Families.load(settings.models)
        if Workers(settings.workers, settings.cluster).cluster:
            check_cluster_use(settings.backend, labeller)
        address = listening_address(settings.host)
        access = Access(settings, address)
        https, grpc_tls = load_tls(settings)
        url_of = partial(local_url, address, secure=https is not None)

        # Ports come first, so that a refused start leaves no folder behind.
        pages_socket = parts.enter_context(listen(address, settings.port, "--port"))
        self.url = url_of(pages_socket.getsockname()[1])
        if settings.backend:
            backend = parts.enter_context(closing(open_backend(settings.backend, settings.look_back)))
        else:
            otlp_socket = parts.enter_context(listen(address, settings.otlp_http_port, "--otlp-http-port"))
            check_grpc_port(address, settings.otlp_grpc_port)
            self.otlp_http_url = url_of(otlp_socket.getsockname()[1])

        parts.enter_context(serve_folder(settings.data, _manifest(settings, families), self.url))
        ledger = parts.enter_context(opened_ledger(settings.data, mend=True))
        store = None if settings.backend else parts.enter_context(opened_store(settings.data, ledger))
        keeper = Keeper(settings.data, ledger, store)
        keeper.clock.warn_of_gap()
        settings = self.settings = _reaching(settings, keeper)
        families = families if settings.models else read_manifest(settings.data).models
        history = HistoryStore(settings.prompts or settings.data / PROMPTS)
        history.read()
        webhook = parts.enter_context(Webhook(settings.webhook, history)) if settings.webhook else None
        tuner = _tuner(settings, history, keeper.clock, webhook, version_of(labeller.scorer or TRAINED))
        write_manifest(settings.data, _manifest(settings, families))
        intake = None
        if store:
            committer = parts.enter_context(Committer(lambda rows: store.insert(rows, keeper.clock.stamp())))
            intake = Intake(committer, keeper.forgotten, labeller, labels_only=settings.labels_only)
        window = Window(store or backend, keeper, settings, labeller, families)
        arrived = partial(getattr, intake, "spans_accepted") if intake else int
        judging = parts.enter_context(Judging(window, settings)) if settings.judge_endpoint else None
        self._runs = parts.enter_context(Runs(window, settings, tuner, webhook, arrived, judging))
        if settings.backend:
            # That ends a read under way, for which the stop would otherwise wait.
            parts.callback(backend.close)
            parts.callback(self._runs.stop_soon)

        public = settings.public_url or self.url
        status = partial(current_status, self._runs, intake, access, settings, public)
        if settings.push_endpoint:
            instance = f"{socket.gethostname()}:{pages_socket.getsockname()[1]}"
            pusher = Pusher(settings.push_endpoint, settings.push_headers, instance, status)
            self._runs.after_run = pusher.push_soon
            parts.enter_context(pusher)

        limit = settings.max_request_bytes
        pages = guard_pages(
            pages_app(self._runs, status, access, settings, public, self.otlp_http_url), access
        )
        parts.callback(HttpServer(pages, pages_socket, _GRACE_SECONDS, https).stop)
        if intake is None:
            return
        parts.callback(
            HttpServer(guard_otlp(otlp_app(intake, limit), access), otlp_socket, _GRACE_SECONDS, https).stop
        )
        receiver = GrpcReceiver(intake, address, settings.otlp_grpc_port, limit, GrpcGuard(access), grpc_tls)
        parts.callback(receiver.stop, _GRACE_SECONDS)
        self.otlp_grpc_url = url_of(receiver.port)


def _manifest(settings: Settings, families: Families) -> Manifest:
    classifier = settings.classifier
    if classifier and classifier.endswith(".toml"):
        classifier = str(Path(classifier).expanduser().absolute())
    return Manifest(
        settings.horizon.total_seconds(),
        settings.window.total_seconds(),
        retention_seconds=settings.retention.total_seconds(),
        session_retention_seconds=settings.session_retention.total_seconds(),
        models=families,
        classifier=None if classifier == "none" else classifier,
        prompts=str(settings.prompts.absolute()) if settings.prompts else None,
        labels_only=settings.labels_only,
        where=settings.where,
        outcomes=settings.of_outcomes,
        segments=settings.segments,
    )


def _reaching(settings: Settings, keeper: Keeper) -> Settings:
    """Format 1 did not keep its retentions, so they are at least as long as what it holds."""
    if read_manifest(settings.data).retention_seconds is not None:
        return settings
    first, last = keeper.despite_damage(lambda: keeper.ledger.starts(keeper.clock.settled))
    earliest, latest = keeper.despite_damage(keeper.store.arrivals) if keeper.store else (0, 0)
    sessions, spans = last - first, latest - earliest
    longer = {
        name: max(getattr(settings, name), timedelta(days=days))
        # Spans are deleted by whole days, so up to one more is there.
        for name, days in {"retention": spans // DAY, "session_retention": -(-sessions // DAY)}.items()
        if name not in settings.model_fields_set
    }
    return settings.model_copy(update=longer)


def _tuner(
    settings: Settings, store: HistoryStore, clock: Clock, webhook: Webhook | None, score: str
) -> Tuner:
    horizon, lead = settings.horizon.total_seconds(), settings.prompt_lead.total_seconds()
    return Tuner(
        store,
        horizon=horizon,
        lead=lead,
        automatic=settings.auto_tune,
        window=settings.window.total_seconds(),
        clock=lambda: clock.now() / SECOND,
        send_soon=webhook.send_soon if webhook else None,
        score=score,
    )
