"""The certificate and key that all three ports present."""

import ssl
from pathlib import Path
from typing import NamedTuple, NoReturn

import grpc

from netlift_estimator._model.errors import InputError
from netlift_estimator._service.settings import Settings


class Tls(NamedTuple):
    https: ssl.SSLContext | None = None
    grpc_credentials: grpc.ServerCredentials | None = None


def load_tls(settings: Settings) -> Tls:
    if settings.tls_cert is None or settings.tls_key is None:
        return Tls()
    chain, key = _read(settings.tls_cert, "--tls-cert"), _read(settings.tls_key, "--tls-key")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password=_no_password)
    except ssl.SSLError:
        raise InputError(
            f"{settings.tls_cert} and {settings.tls_key} are not a certificate and its key in PEM. "
            "Check --tls-cert and --tls-key."
        ) from None
    return Tls(context, grpc.ssl_server_credentials([(key, chain)]))


def _read(path: Path, option: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        # The path is not shown: it may be the key itself, pasted in its place.
        raise InputError(f"{option}: the file cannot be read. {error.strerror}.") from None


def _no_password() -> NoReturn:
    """OpenSSL would otherwise wait for one on the terminal."""
    raise InputError("--tls-key: the key is encrypted. Give one without a passphrase.")
