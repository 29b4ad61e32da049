"""The outgoing HTTP client, and its URLs and headers. Both can hold secrets, so no error repeats them."""

import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, cast
from urllib.parse import unquote

import urllib3
from urllib3.exceptions import HTTPError, LocationValueError, MaxRetryError, NewConnectionError, SSLError
from urllib3.util import parse_url

from netlift_estimator._model.errors import InputError

Response = urllib3.HTTPResponse

_LONGEST_RETRY_AFTER = 30.0
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """How long a request may take, and when it is tried again. Times are in seconds."""

    connect: float = 5
    read: float
    total: float | None = None
    """For connecting and the wait for an answer together."""
    retries: int = 0
    """After a failed connection or one of `retry_statuses`. A POST is repeated too."""
    retry_statuses: tuple[int, ...] = (429, 500, 502, 503, 504)
    backoff: float = 0.5
    obey_retry_after: bool = False
    """For 30 seconds at most."""


class RequestError(Exception):
    """No whole answer came. The text is the innermost cause, such as "Connection refused"."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(cause(error))
        if isinstance(error, MaxRetryError):
            error = error.reason or error
        self.kind = type(error).__name__
        """Such as ReadTimeoutError."""
        self.bad_address = isinstance(error, LocationValueError)
        self.unreachable = isinstance(error, NewConnectionError)
        self.tls_failed = isinstance(error, SSLError)
        self.untrusted = is_untrusted(error)


class Client:
    """A pool of connections whose requests share a policy and headers.

    A user and password in a URL are sent as basic authentication, unless `headers` has an `authorization`.
    It follows no redirect, which would carry a token or a tenant to another host, and uses no proxy.
    An answer of any status is returned; the lack of one is a `RequestError`.
    """

    def __init__(
        self,
        policy: Policy,
        headers: Mapping[str, str] | None = None,
        trust: str | ssl.SSLContext | None = None,
    ) -> None:
        """`trust` takes the place of the system's authorities: a PEM file's name, or a loaded context."""
        self._headers = {name.lower(): value for name, value in (headers or {}).items()}
        self._pool = urllib3.PoolManager(
            timeout=urllib3.Timeout(total=policy.total, connect=policy.connect, read=policy.read),
            retries=_Retry(
                policy.retries,
                allowed_methods=None,
                status_forcelist=policy.retry_statuses,
                backoff_factor=policy.backoff,
                raise_on_status=False,
                respect_retry_after_header=policy.obey_retry_after,
            ),
            ca_certs=trust if isinstance(trust, str) else None,
            ssl_context=None if isinstance(trust, str) else trust,
        )

    def request(self, method: str, url: str, body: bytes | None = None) -> Response:
        """The answer, read whole into `data`. One that breaks off is retried like a failed connection."""
        with _translated_errors():
            return self._open(method, url, body=body, whole=True)

    @contextmanager
    def stream(self, method: str, url: str, json: object = None) -> Iterator[Response]:
        """The answer, of which the block reads as much as it wants."""
        with _translated_errors(), self._open(method, url, json=json, whole=False) as response:
            yield response

    def close(self) -> None:
        self._pool.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(
        self, method: str, url: str, *, whole: bool, body: bytes | None = None, json: object = None
    ) -> Response:
        headers = credentials(url) | self._headers
        response = self._pool.request(
            method, url, body=body, json=json, headers=headers, redirect=False, preload_content=whole
        )
        return cast(Response, response)


class _Retry(urllib3.Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        return min(super().parse_retry_after(retry_after), _LONGEST_RETRY_AFTER)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        raise RequestError(error) from None


def http_url(text: str, origin: str, example: str) -> str:
    """`text` in its normal form. If it is no http or https URL, the error names `origin`."""
    try:
        url = parse_url(text.strip())
    except LocationValueError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"{origin}: not an http or https URL. Write it like {example}.")
    return url.url


def ending_in(url: str, path: str) -> str:
    parts = parse_url(url.strip())
    return parts._replace(path=(parts.path or "").rstrip("/").removesuffix(path) + path).url


def without_secrets(url: str) -> str:
    return parse_url(url)._replace(auth=None, query=None, fragment=None).url


def credentials(url: str) -> dict[str, str]:
    """The header for a user and password in the URL, which urllib3 would drop."""
    with _translated_errors():
        auth = parse_url(url).auth
    return urllib3.make_headers(basic_auth=unquote(auth), basic_auth_encoding="utf-8") if auth else {}


def parse_headers(text: str, origin: str) -> dict[str, str]:
    """The form of OTEL_EXPORTER_OTLP_HEADERS. The SDK's parser logs a malformed one, secret and all."""
    entries = (entry.partition("=") for entry in text.split(",") if entry.strip())
    pairs = (
        (unquote(name).strip(), unquote(value).strip() if equals else None) for name, equals, value in entries
    )
    return checked_headers(pairs, origin)


def checked_headers(pairs: Iterable[tuple[str, object]], origin: str) -> dict[str, str]:
    headers = {}
    for position, (name, value) in enumerate(pairs, start=1):
        if not (isinstance(value, str) and _HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
            raise InputError(
                f"{origin}: entry {position} is not a header. Write it like name=value,other=value."
            )
        headers[name.lower()] = value
    return headers


def cause(error: BaseException) -> str:
    """The innermost error: urllib3's own repeat the URL, whose query may hold a key."""
    error = _innermost(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.rstrip(".")
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__


def is_untrusted(error: BaseException) -> bool:
    return isinstance(_innermost(error), ssl.SSLCertVerificationError)


def _innermost(error: BaseException) -> BaseException:
    # urllib3 keeps an error of TLS as an argument, not as a cause.
    while inner := error.__cause__ or next((a for a in error.args if isinstance(a, BaseException)), None):
        error = inner
    return error
