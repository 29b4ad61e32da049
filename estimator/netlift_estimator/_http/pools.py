"""Connections that a server cannot hold for ever. urllib3's own time limit starts anew with every byte."""

import http.client
import io
import socket
import threading
import time
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError

from netlift_estimator._http.addresses import credentials, without_secrets
from netlift_estimator._http.proxies import proxy_for

_PIECE_BYTES = 64 << 10
_GLANCE_SECONDS = 0.25


class ClientClosed(HTTPError):
    """Of no kind that urllib3 retries."""


class Pools:
    """An answer must end, or bring another 64 KiB, within the time limit for reading."""

    def __init__(self, **options: Any) -> None:
        """The options are those of urllib3's `PoolManager`."""
        self._options = options
        self._closed = threading.Event()
        self._by_proxy: dict[str | None, urllib3.PoolManager] = {}

    def manager(self, url: str) -> urllib3.PoolManager:
        proxy = proxy_for(url)
        if proxy not in self._by_proxy:
            self._by_proxy[proxy] = manager = self._direct() if proxy is None else self._through(proxy)
            manager.pool_classes_by_scheme = {
                "http": _paced(urllib3.HTTPConnectionPool, self._closed),
                "https": _paced(urllib3.HTTPSConnectionPool, self._closed),
            }
        return self._by_proxy[proxy]

    def close(self) -> None:
        """For any thread. Requests under way fail at once, and so do later ones."""
        self._closed.set()
        for manager in list(self._by_proxy.values()):
            manager.clear()

    def _direct(self) -> urllib3.PoolManager:
        return urllib3.PoolManager(**self._options)

    def _through(self, proxy: str) -> urllib3.PoolManager:
        headers = {f"proxy-{name}": value for name, value in credentials(proxy).items()}
        return urllib3.ProxyManager(without_secrets(proxy), proxy_headers=headers, **self._options)


def _paced(pool: Any, closed: threading.Event) -> Any:
    class Answer(http.client.HTTPResponse):
        def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
            super().__init__(sock, *arguments, **options)
            self.fp = io.BufferedReader(_PacedReader(sock, self.fp, closed))

    class Connection(pool.ConnectionCls):  # type: ignore[misc]
        response_class = Answer

        def connect(self) -> None:
            if closed.is_set():
                raise ClientClosed
            super().connect()

    return type(pool.__name__, (pool,), {"ConnectionCls": Connection})


class _PacedReader(io.RawIOBase):
    """Only the time spent waiting for the server counts, so whoever reads may take as long as they like."""

    def __init__(self, sock: socket.socket, file: io.BufferedReader, closed: threading.Event) -> None:
        self._socket = sock
        # The socket stays open for as long as its file does.
        self._file = file
        self._client_closed = closed
        self._patience = sock.gettimeout() or float("inf")
        self._waited = 0.0
        self._arrived = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while (count := self._glance(buffer)) is None:
            pass
        self._arrived += count
        if self._arrived >= _PIECE_BYTES:
            self._waited, self._arrived = 0.0, 0
        return count

    def close(self) -> None:
        self._file.close()
        super().close()

    def _glance(self, buffer: Any) -> int | None:
        if self._client_closed.is_set():
            raise ClientClosed
        if self._waited >= self._patience:
            raise TimeoutError("timed out")
        usual, began = self._socket.gettimeout(), time.monotonic()
        self._socket.settimeout(min(_GLANCE_SECONDS, self._patience - self._waited))
        try:
            return self._socket.recv_into(buffer)
        except TimeoutError as error:
            # One with a number is the kernel's word that the connection is dead.
            if error.errno:
                raise
            return None
        finally:
            self._waited += time.monotonic() - began
            self._socket.settimeout(usual)
