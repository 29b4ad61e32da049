"""URLs and headers."""

import re
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import unquote

import urllib3
from urllib3.exceptions import LocationValueError
from urllib3.util import parse_url

from netlift_estimator._http.errors import translated_errors
from netlift_estimator._model.errors import InputError

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")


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
    with translated_errors():
        auth = parse_url(url).auth
    return {"authorization": f"Basic {b64encode(unquote(auth).encode()).decode()}"} if auth else {}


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
