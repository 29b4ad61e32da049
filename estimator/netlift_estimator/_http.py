"""URLs and headers of HTTP endpoints. Both can hold secrets, so no message here repeats them."""

import re
import ssl
from collections.abc import Iterable
from urllib.parse import unquote

import urllib3

from netlift_estimator._model.errors import InputError

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")


def http_url(text: str, origin: str, example: str) -> urllib3.util.Url:
    try:
        url = urllib3.util.parse_url(text.strip())
    except urllib3.exceptions.LocationParseError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"{origin}: not an http or https URL. Write it like {example}.")
    return url


def ending_in(url: urllib3.util.Url, path: str) -> urllib3.util.Url:
    return url._replace(path=(url.path or "").rstrip("/").removesuffix(path) + path)


def without_secrets(url: urllib3.util.Url) -> str:
    return url._replace(auth=None, query=None, fragment=None).url


def credentials(url: urllib3.util.Url) -> dict[str, str]:
    """The header for a user and password in the URL, which urllib3 would drop."""
    if not url.auth:
        return {}
    return urllib3.make_headers(basic_auth=unquote(url.auth), basic_auth_encoding="utf-8")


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
