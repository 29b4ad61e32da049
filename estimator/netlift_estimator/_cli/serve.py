"""`netlift serve`."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from netlift_estimator._cli.options import (
    ClassifierOption,
    ClusterOption,
    MeasureOption,
    ModelsOption,
    TraceUrlOption,
    WorkersOption,
)
from netlift_estimator._cli.stopping import catch_stop_signals, wait_until_stopped


def _option(metavar: str, description: str, default: str) -> Any:
    """Options default to None, so that an environment variable counts unless the flag is given."""
    return typer.Option(metavar=metavar, help=description, show_default=default)


def serve(
    config: Annotated[
        Path | None, _option("FILE", "A TOML file of settings. Flags and variables win.", "none")
    ] = None,
    data: Annotated[Path | None, _option("DIR", "Where spans are kept.", "./netlift-data")] = None,
    host: Annotated[str | None, _option("ADDRESS", "The address of all three ports.", "127.0.0.1")] = None,
    port: Annotated[int | None, _option("N", "Port for /metrics, the explorer and the API.", "9464")] = None,
    otlp_grpc_port: Annotated[int | None, _option("N", "Port for spans over gRPC.", "4317")] = None,
    otlp_http_port: Annotated[int | None, _option("N", "Port for spans over HTTP.", "4318")] = None,
    interval: Annotated[str | None, _option("DURATION", "Time between estimates.", "60s")] = None,
    horizon: Annotated[
        str | None, _option("DURATION", "A session counts once it is this old; 0 counts it at once.", "2h")
    ] = None,
    window: Annotated[
        str | None, _option("DURATION", "Estimate from the sessions that started this recently.", "28d")
    ] = None,
    backend: Annotated[
        str | None,
        _option(
            "URL", "Read spans from ClickHouse, Jaeger, Tempo, Phoenix or Langfuse.", "the embedded store"
        ),
    ] = None,
    look_back: Annotated[
        str | None, _option("DURATION", "How far back each run reads again, except in ClickHouse.", "6h")
    ] = None,
    retention: Annotated[str | None, _option("DURATION", "How long spans are kept.", "30d")] = None,
    session_retention: Annotated[
        str | None, _option("DURATION", "How long scored sessions are kept.", "400d")
    ] = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    classifier: ClassifierOption = None,
    models: ModelsOption = None,
    labels_only: Annotated[
        bool | None,
        typer.Option(
            "--labels-only/--keep-text",
            help="Classify messages and commands as they arrive, and store none of their text.",
            show_default="keep-text",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        _option(
            "KEY=VALUE", "Gauges, alarms and experiments use only such sessions. Also KEY!=VALUE.", "none"
        ),
    ] = None,
    headline: Annotated[
        str | None,
        _option(
            "NAME",
            "What verdicts are about: an outcome of your own, or a built-in metric.",
            "net_improvement",
        ),
    ] = None,
    measure: MeasureOption = None,
    judge_endpoint: Annotated[
        str | None,
        _option("URL", "Have a model at this OpenAI-compatible or Anthropic API rate sessions.", "none"),
    ] = None,
    judge_model: Annotated[
        str | None, _option("NAME", "That model. Its key is NETLIFT_JUDGE_KEY.", "none")
    ] = None,
    judge_limit: Annotated[int | None, _option("N", "The most sessions to judge in a day.", "500")] = None,
    judge_budget: Annotated[
        float | None, _option("DOLLARS", "The most to spend on it in a day.", "none")
    ] = None,
    segments: Annotated[
        str | None,
        _option("A,B", "Estimate each segment of these features, of which there may be 5.", "none"),
    ] = None,
    webhook: Annotated[
        str | None, _option("URL", "Post each decision here, as JSON for Slack.", "none")
    ] = None,
    public_url: Annotated[
        str | None,
        _option(
            "URL", "Where people reach the explorer, for links in alerts and panels.", "--host and --port"
        ),
    ] = None,
    trace_url: TraceUrlOption = None,
    read_token_file: Annotated[Path | None, _option("FILE", "Holds the token for reading.", "none")] = None,
    write_token_file: Annotated[
        Path | None, _option("FILE", "Holds the token for sending spans.", "none")
    ] = None,
    tune_token_file: Annotated[
        Path | None, _option("FILE", "Holds the token for changing prompts.", "none")
    ] = None,
    prompts: Annotated[
        Path | None, _option("DIR", "The history of prompts, if replicas share it.", "in --data")
    ] = None,
    auto_tune: Annotated[
        bool, typer.Option("--auto-tune", help="Start the playbook's experiments without asking.")
    ] = False,
    tls_cert: Annotated[
        Path | None, _option("FILE", "PEM certificate chain for all three ports.", "no TLS")
    ] = None,
    tls_key: Annotated[Path | None, _option("FILE", "The certificate's PEM key.", "no TLS")] = None,
    push_endpoint: Annotated[
        str | None, _option("URL", "Also push the gauges here, over OTLP/HTTP.", "none")
    ] = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option("--allow-unauthenticated", help="Allow a --host other than loopback without tokens."),
    ] = False,
) -> None:
    """Receive spans over OTLP, store them, and publish estimates on a schedule."""
    received = catch_stop_signals()
    # Imported here so that --help stays quick.
    from netlift_estimator._service import Service
    from netlift_estimator._service.configuration import load_settings

    settings = load_settings(
        config,
        data=data,
        host=host,
        port=port,
        otlp_grpc_port=otlp_grpc_port,
        otlp_http_port=otlp_http_port,
        interval=interval,
        horizon=horizon,
        window=window,
        backend=backend,
        look_back=look_back,
        retention=retention,
        session_retention=session_retention,
        workers=workers,
        cluster=cluster,
        classifier=classifier,
        models=models,
        where=where or None,
        headline=headline,
        measure=measure,
        judge_endpoint=judge_endpoint,
        judge_model=judge_model,
        judge_limit=judge_limit,
        judge_budget=judge_budget,
        segments=segments,
        webhook=webhook,
        public_url=public_url,
        trace_url=trace_url,
        labels_only=labels_only,
        read_token_file=read_token_file,
        write_token_file=write_token_file,
        tune_token_file=tune_token_file,
        prompts=prompts,
        auto_tune=auto_tune or None,
        tls_cert=tls_cert,
        tls_key=tls_key,
        push_endpoint=push_endpoint,
        allow_unauthenticated=allow_unauthenticated or None,
    )
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    # ClickHouse has no setting for the mode of its files.
    os.umask(0o077)
    with Service(settings) as service:
        print(
            f"netlift is serving {settings.data}. Ctrl-C stops it.\n"
            f"  Explorer   {service.url}/\n"
            f"  Metrics    {service.url}/metrics",
            file=sys.stderr,
        )
        if not settings.backend:
            print(
                f"  OTLP/gRPC  {service.otlp_grpc_url}  (OTEL_EXPORTER_OTLP_PROTOCOL=grpc)\n"
                f"  OTLP/HTTP  {service.otlp_http_url}",
                file=sys.stderr,
            )
        wait_until_stopped(received)
