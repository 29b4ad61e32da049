import gzip
import json
from datetime import timedelta

import grpc
import httpx
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub

from netlift_estimator._pipeline.remote import fetch_sessions
from netlift_estimator._service import Service, Settings
from tests.service.traffic import FREE_PORTS, get
from tests.support import coding_agents as agents

PARTLY_BAD = agents.logs(
    "shop", "", [{"eventName": "a.b"}, {"eventName": "a.b", "timeUnixNano": agents.at(0)}]
)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = Settings(data=tmp_path_factory.mktemp("data"), interval=timedelta(hours=1), **FREE_PORTS)
    with Service(settings) as service:
        yield service


def message(request):
    return ParseDict(request, ExportLogsServiceRequest())


def post(service, path, body, media_type):
    headers = {"content-type": f"application/{media_type}", "content-encoding": "gzip"}
    url = service.otlp_http_url + path
    return httpx.post(
        url, content=gzip.compress(body), headers=headers, timeout=60, trust_env=False, verify=False
    )


def as_json(service, request):
    path = "/v1/logs" if "resourceLogs" in request else "/v1/traces"
    return post(service, path, json.dumps(request).encode(), "json").raise_for_status().json()


def as_protobuf(service, request):
    answer = post(service, "/v1/logs", message(request).SerializeToString(), "x-protobuf")
    return ExportLogsServiceResponse.FromString(answer.raise_for_status().content)


def by_grpc(service, request):
    with grpc.insecure_channel(service.otlp_grpc_url.removeprefix("http://")) as channel:
        return LogsServiceStub(channel).Export(message(request), timeout=60)


def test_each_agents_telemetry_counts_once_however_often_and_by_whatever_way_it_comes(service):
    for request in (agents.claude_logs(), agents.codex_logs(), agents.gemini_logs()):
        assert as_json(service, request) == {}
        assert not as_protobuf(service, request).HasField("partial_success")
        assert not by_grpc(service, request).HasField("partial_success")
    for request in (agents.claude_traces(), agents.gemini_traces()):
        as_json(service, request)
    service.refresh()
    sessions = list(fetch_sessions(service.url))
    assert sorted(session["id"] for session in sessions) == ["claude-1", "codex-1", "gemini-1"]
    for session in sessions:
        assert session["arms"] == {"model": "large"}
        assert "correction" in session["turns"][1]["signals"]
        calls = [[(call["status"], call["exit_code"]) for call in turn["tools"]] for turn in session["turns"]]
        assert calls == [[("error", 127), ("ok", 0)], [("cancelled", None)]]


def test_a_record_without_a_time_is_a_partial_success(service):
    assert as_json(service, PARTLY_BAD)["partialSuccess"]["rejectedLogRecords"] == "1"
    for send in (as_protobuf, by_grpc):
        partial = send(service, PARTLY_BAD).partial_success
        assert partial.rejected_log_records == 1
        assert "timeUnixNano" in partial.error_message


def test_ordinary_logs_are_acknowledged_and_not_stored(service):
    def counts():
        return [
            line for line in get(service, "/metrics").text.splitlines() if line.startswith("netlift_spans")
        ]

    before = counts()
    record = {"timeUnixNano": agents.at(0), "body": {"stringValue": "Listening on port 80"}}
    assert as_json(service, agents.logs("shop", "", [record])) == {}
    assert counts() == before != []


def test_what_is_not_otlp_is_refused(service):
    assert post(service, "/v1/logs", b"\xff\xff", "x-protobuf").status_code == 400
    assert post(service, "/v1/logs", b'{"resourceLogs": 3}', "json").status_code == 400
