"""Whose fault a tool's failure is. Expected values follow docs/signals.md."""

import json
import socket
import sqlite3
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import grpc
import httpx
import openai
import pydantic
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from pydantic_ai import ModelRetry
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from netlift._shared.shell.describe import tool_attributes
from netlift._shared.shell.tool_results import failure_text, reports_failure

REQUEST = httpx.Request("GET", "http://shop.invalid/orders/503")


def judged(output, raised=None):
    found = tool_attributes(
        command=None, exit_code=None, output=output, failed=True, shell=False, raised=raised
    )
    return f"{found.get('netlift.failure.fault')} {found.get('netlift.failure.kind')}"


def caught(action):
    with pytest.raises(Exception) as raised:  # noqa: PT011
        action()
    return raised.value


def own(name, message="no", base=Exception, cause=None, **fields):
    error = type(name, (base,), fields)(message)
    error.__cause__ = cause
    return error


def from_requests(status):
    response = requests.Response()
    response.status_code = status
    return response


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (400, "model bad_request"),
        (401, "environment login"),
        (403, "environment login"),
        (404, "model bad_request"),
        (408, "environment timeout"),
        (409, "expected conflict"),
        (422, "model bad_request"),
        (429, "environment quota"),
        (500, "environment outage"),
        (503, "environment outage"),
        (504, "environment timeout"),
        (529, "environment outage"),
    ],
)
def test_a_status_has_one_fault_however_it_arrives(status, expected):
    response = httpx.Response(status, request=REQUEST)
    errors = [
        caught(response.raise_for_status),
        caught(from_requests(status).raise_for_status),
        urllib.error.HTTPError("http://shop.invalid", status, "No", {}, None),
        openai.APIStatusError(f"Error code: {status}", response=response, body=None),
    ]
    without_text = [
        HTTPException(status, "No"),
        own("ClientError", response={"ResponseMetadata": {"HTTPStatusCode": status}}),
    ]
    results = [response, from_requests(status), JSONResponse({}, status), {"status": status}]
    results += [{"error": {"code": status}}, json.dumps({"statusCode": status, "body": "No"})]
    assert all(map(reports_failure, results))
    assert {judged(failure_text(error), error) for error in errors + without_text} == {expected}
    texts = [*map(failure_text, errors + results), f"HTTP {status}", f"{status}: No"]
    assert {judged(text) for text in texts} == {expected}


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (TimeoutError(), "environment timeout"),
        (httpx.ReadTimeout(""), "environment timeout"),
        (requests.ConnectTimeout(), "environment timeout"),
        (openai.APITimeoutError(REQUEST), "environment timeout"),
        (openai.APIConnectionError(request=REQUEST), "environment network"),
        (httpx.ConnectError(""), "environment network"),
        (requests.ConnectionError(), "environment network"),
        (ConnectionRefusedError(), "environment network"),
        (socket.gaierror(), "environment network"),
        (urllib.error.URLError("no"), "environment network"),
        (sqlite3.OperationalError("database is locked"), "environment busy"),
        (sqlite3.OperationalError("unable to open database file"), "environment outage"),
        (
            own("ClientError", "An error occurred (Throttling) when calling X", status=400),
            "environment quota",
        ),
        (own("BadRequestError", "Your credit balance is too low", status_code=400), "environment quota"),
        (ModelRetry("The API timed out"), "environment timeout"),
        (sqlite3.OperationalError("no such column: timeout"), "model bad_request"),
        (httpx.UnsupportedProtocol("no"), "model bad_request"),
        (ModelRetry("No such order"), "model bad_request"),
        (caught(lambda: judged(text="")), "model bad_request"),
        (caught(judged), "model bad_request"),
        (caught(lambda: pydantic.TypeAdapter(int).validate_python("HTTP 503")), "model bad_request"),
        (ValueError("timeout must be positive"), "model bad_request"),
        (KeyError("Z9"), "model bad_request"),
        (own("OrderNotFound"), "model bad_request"),
        (FileNotFoundError(), "model missing_file"),
        (own("Denied", "outside the 30 days"), "expected refused"),
        (own("RefundDenied", base=ValueError), "expected refused"),
        (ValueError("This order is not eligible"), "expected refused"),
        (own("TooLate"), "None custom_exception"),
        (own("TooLate", base=ValueError), "None custom_exception"),
        (own("ToolError"), "None None"),
        (RuntimeError("no"), "None None"),
        (AttributeError("no"), "None None"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_an_exception_has_the_same_fault_at_hand_and_as_text(error, expected):
    assert judged(failure_text(error), error) == expected
    assert judged(failure_text(error)) == expected


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (own("Slow", base=httpx.PoolTimeout), "environment timeout"),
        (own("LookupFailed", cause=httpx.ConnectError("")), "environment network"),
        (own("Denied", cause=TimeoutError()), "expected refused"),
        (own("TooLate", cause=KeyError()), "None custom_exception"),
        (ExceptionGroup("", [own("Denied"), ExceptionGroup("", [TimeoutError()])]), "environment timeout"),
        (ExceptionGroup("", [TimeoutError(), KeyError()]), "model bad_request"),
    ],
)
def test_bases_causes_and_members_are_followed(error, expected):
    assert judged(failure_text(error), error) == expected


def test_an_exception_that_is_its_own_cause_is_judged():
    error = RuntimeError()
    error.__cause__ = error
    assert judged("", error) == "None None"


def test_grpc_codes():
    def abort(request, context):
        context.abort(grpc.StatusCode[request.decode()], "No")

    handlers = grpc.method_handlers_generic_handler("s", {"m": grpc.unary_unary_rpc_method_handler(abort)})
    server = grpc.server(ThreadPoolExecutor(1), [handlers])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    expected = {
        "UNAVAILABLE": "environment outage",
        "DEADLINE_EXCEEDED": "environment timeout",
        "RESOURCE_EXHAUSTED": "environment quota",
        "UNAUTHENTICATED": "environment login",
        "INVALID_ARGUMENT": "model bad_request",
        "FAILED_PRECONDITION": "expected refused",
    }
    try:
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_unary("/s/m")
            errors = {code: caught(lambda code=code: call(code.encode(), timeout=60)) for code in expected}
    finally:
        server.stop(None)
    assert {code: judged(failure_text(error), error) for code, error in errors.items()} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TimeoutError: The operation was aborted", "environment timeout"),
        ("connect ECONNREFUSED 127.0.0.1:5432", "environment network"),
        ("TypeError: fetch failed", "environment network"),
        ("Error: 14 UNAVAILABLE: No", "environment outage"),
        ("Error executing tool track: httpx.ReadTimeout", "environment timeout"),
        ('Traceback (most recent call last):\n  File "a.py"\nhttpx.ReadTimeout', "environment timeout"),
        ('{"error": "timeout"}', "environment timeout"),
        ('{"error": {"type": "rate_limit_error", "message": "Slow down"}}', "environment quota"),
        ('{"ok": false, "error": "invalid_auth"}', "environment login"),
        ("ZodError", "model bad_request"),
        ('{"error": {"name": "ZodError", "message": "[]"}}', "model bad_request"),
        ("String to replace not found in file.\nString: raise TimeoutError('HTTP 503')", "model stale_edit"),
        ('{"error": "Refund denied"}', "expected refused"),
        ("Order 503 has 429 items", "None None"),
        ("Unknown skill: CodeReview", "None None"),
        ("", "None None"),
    ],
)
def test_a_fault_from_text_alone(text, expected):
    assert judged(text) == expected


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ({"error": "No such order", "order": 7}, True),
        ({"error": {"message": "No"}}, True),
        ({"error": True}, True),
        ({"ok": False}, True),
        ({"success": False, "order": 7}, True),
        ({"status": "error"}, True),
        ({"status": "FAILED", "message": "No"}, True),
        ({"isError": True, "content": []}, True),
        ({"errors": [{"message": "No"}], "data": None}, True),
        ({"log": "x" * 50_000, "error": "No"}, True),
        ({"error": None}, False),
        ({"error": ""}, False),
        ({"error": False}, False),
        ({"error": 0}, False),
        ({"error": 0.03}, False),
        ({"errors": []}, False),
        ({"errors": 3}, False),
        ({"errors": ["Line too long"], "file": "a.py"}, False),
        ({"errors": [{"message": "No"}], "data": {"order": 7}}, False),
        ({"ok": True, "error": "Deprecated"}, False),
        ({"status": "error", "job": 12}, False),
        ({"status": 200}, False),
        ({"status": 4}, False),
        ({"job": {"error": "No"}}, False),
        ({}, False),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_result_fails_alike_as_a_mapping_an_object_and_json(result, failed):
    forms = result, SimpleNamespace(**result), json.dumps(result), f"\n{json.dumps(result, indent=2)}"
    assert [reports_failure(form) for form in forms] == [failed] * 4


def test_typed_results_are_read_but_no_property_is_run():
    @dataclass(slots=True)
    class Slotted:
        ok: bool

    class Pair(NamedTuple):
        error: str | None

    class RefundResponse(pydantic.BaseModel):
        status: int
        success: bool

    class Row:
        error = status = property(lambda _: pytest.fail("a query ran"))

    assert all(map(reports_failure, [Slotted(False), Pair("No"), RefundResponse(status=200, success=False)]))
    assert not any(map(reports_failure, [Slotted(True), Pair(None), Row(), httpx.Response(200), ("error",)]))


_KEYS = st.sampled_from(["error", "errors", "status", "code", "message", "name", "content", "ok", "type"])
_SAID = st.sampled_from(["zanzibar", "Zanzibar: no", "ZanzibarError: failed", "HTTP 503 zanzibar", "error"])
_RESULTS = st.recursive(
    _SAID | st.integers(-1, 600) | st.none() | st.booleans(),
    lambda inner: st.dictionaries(_KEYS, inner, max_size=4) | st.lists(inner, max_size=3),
    max_leaves=8,
)


@given(_RESULTS)
def test_any_result_is_judged_and_none_of_its_words_leave(result):
    text = json.dumps(result)
    assert reports_failure(result) == reports_failure(text)
    for output in (text, failure_text(result)):
        found = tool_attributes(command=None, exit_code=None, output=output, failed=True, shell=False)
        assert "zanzibar" not in repr(found).lower()
