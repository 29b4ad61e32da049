"""Why a request failed, in words that hold no secret."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from urllib3.exceptions import (
    HTTPError,
    LocationValueError,
    MaxRetryError,
    NewConnectionError,
    ProxyError,
    SSLError,
)


class RequestError(Exception):
    """No whole answer came. The text is the innermost cause, such as "Connection refused"."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(cause(error))
        if isinstance(error, MaxRetryError):
            error = error.reason or error
        self.kind = str(self) if isinstance(error, ProxyError) else type(error).__name__
        """Such as ReadTimeoutError."""
        self.bad_address = isinstance(error, LocationValueError)
        self.unreachable = isinstance(error, NewConnectionError)
        self.tls_failed = isinstance(error, SSLError)
        self.untrusted = is_untrusted(error)


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        raise RequestError(error) from None


def cause(error: BaseException) -> str:
    """The innermost error: urllib3's own repeat the URL, whose query may hold a key."""
    *outer, error = _chain(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        words = error.verify_message.rstrip(".")
    else:
        words = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
    if not any(isinstance(each, ProxyError) for each in outer):
        return words
    refusal = re.match(r"Tunnel connection failed: (\d+)", str(error))
    return f"the proxy in HTTP_PROXY or HTTPS_PROXY failed: {f'HTTP {refusal[1]}' if refusal else words}"


def is_untrusted(error: BaseException) -> bool:
    return isinstance(_chain(error)[-1], ssl.SSLCertVerificationError)


def _chain(error: BaseException) -> list[BaseException]:
    # urllib3 keeps an error of TLS as an argument, not as a cause.
    inner = error.__cause__ or next((a for a in error.args if isinstance(a, BaseException)), None)
    return [error, *_chain(inner)] if inner else [error]
