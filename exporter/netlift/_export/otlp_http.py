"""OTLP over HTTP."""

import gzip
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from itertools import islice

import requests
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import ReadableSpan

from netlift._export import variables
from netlift._export.encoding import encode
from netlift._export.sending import Answer, partial_success

_RETRYABLE = frozenset({429, 502, 503, 504})
_COMPRESSIONS: dict[str, Callable[[bytes], bytes]] = {"gzip": gzip.compress, "deflate": zlib.compress}
_PIECE_BYTES, _MOST_PIECES = 4096, 64
_NO_URL = Answer("the endpoint is no URL that starts with http:// or https://", rejected=None)
_WEB_PAGE = Answer("the endpoint answered with a web page, so it is no OTLP receiver", rejected=None)


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Even with redirects off, requests would parse the target and read the whole body."""


class HttpSender:
    def __init__(self, url: str) -> None:
        self._url, self._timeout = url, variables.timeout()
        self._session: requests.Session = variables.provided_credentials("HTTP") or _Session()
        self._headers = {"content-type": "application/x-protobuf", "user-agent": "netlift"}
        self._headers |= variables.headers()
        self._compress = _COMPRESSIONS.get(compression := variables.setting("COMPRESSION").lower())
        if self._compress is not None:
            self._headers["content-encoding"] = compression
        self._authority = variables.setting("CERTIFICATE") or True
        certificate, key = variables.setting("CLIENT_CERTIFICATE"), variables.setting("CLIENT_KEY")
        if certificate:
            self._session.cert = (certificate, key) if key else certificate

    def prepare(self, spans: Sequence[ReadableSpan]) -> Callable[[], Answer]:
        body = encode(spans)
        return partial(self._post, body if self._compress is None else self._compress(body))

    def close(self) -> None:
        self._session.close()

    def _post(self, body: bytes) -> Answer:
        try:
            with self._session.post(
                self._url,
                data=body,
                headers=self._headers,
                timeout=self._timeout,
                verify=self._authority,
                # A redirect would take the spans, and the token, to a host that nobody named.
                allow_redirects=False,
                stream=True,
            ) as response:
                return _answer(response, b"".join(islice(response.iter_content(_PIECE_BYTES), _MOST_PIECES)))
        except (requests.exceptions.MissingSchema, requests.exceptions.InvalidSchema):
            return _NO_URL
        except (
            requests.ConnectionError,
            requests.Timeout,
            requests.exceptions.ChunkedEncodingError,
        ) as error:
            return Answer("the backend cannot be reached over HTTP", _root_cause(error), retry_after=0)


def _answer(response: requests.Response, body: bytes) -> Answer:
    code = response.status_code
    if 200 <= code < 300:
        if body.lstrip()[:1] == b"<" and "html" in response.headers.get("content-type", ""):
            return _WEB_PAGE
        _parse(response, body, taken := ExportTraceServiceResponse())
        return partial_success(taken.partial_success.rejected_spans, taken.partial_success.error_message)
    cause = f"the backend answered HTTP {code}"
    if 300 <= code < 400:
        target = response.headers.get("location", "").partition("?")[0]
        return Answer(f"{cause}, a redirect, which is not followed", target, rejected=None)
    _parse(response, body, status := Status())
    plain = response.headers.get("content-type", "").startswith("text/plain")
    detail = body.decode(errors="replace") if plain else status.message or response.reason
    if code in _RETRYABLE:
        return Answer(cause, detail, retry_after=_seconds(response.headers.get("retry-after", "").strip()))
    return Answer(cause, detail, rejected=None)


def _parse(response: requests.Response, body: bytes, message: Message) -> None:
    """Some backends answer in JSON, and some with a word of their own, which leaves `message` empty."""
    with suppress(DecodeError, json_format.ParseError, ValueError):
        if "json" in response.headers.get("content-type", ""):
            json_format.Parse(body, message, ignore_unknown_fields=True)
        else:
            message.ParseFromString(body)


def _seconds(retry_after: str) -> float:
    """The header holds seconds or a date."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(retry_after)
        return max(0, float(retry_after) if date is None else mktime_tz(date) - time.time())
    return 0


def _root_cause(error: BaseException) -> str:
    """The outer errors quote the URL, which may hold a token."""
    # urllib3 1 reads every answer while it handles a TypeError of its own.
    while (inner := error.__cause__ or error.__context__) is not None and not isinstance(inner, TypeError):
        error = inner
    return getattr(error, "strerror", None) or type(error).__name__
