"""An ASGI application served from a background thread."""

import asyncio
import logging
import socket
import ssl
import threading
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from netlift_estimator._service.http_peers import Peer, Peers, timed
from netlift_estimator._service.network import open_file_limit
from netlift_estimator._service.sparing import Sparing

logger = logging.getLogger(__name__)
logger.addFilter(Sparing())
# It warns of every request that is not HTTP.
logging.getLogger("uvicorn.error").addFilter(Sparing())

# With TLS, each holds a buffer of 256 KiB.
_MOST_CONNECTIONS = 1000


class HttpServer:
    """The socket already listens, so connections made before the thread is up simply wait."""

    def __init__(
        self, app: ASGIApp, listener: socket.socket, grace_seconds: int, tls: ssl.SSLContext | None = None
    ) -> None:
        config = uvicorn.Config(
            timed(app),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=grace_seconds,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._listener = listener
        self._tls = tls
        self._grace_seconds = grace_seconds
        # An eighth, as a download also opens the ledger's files.
        self._peers = Peers(listener.getsockname()[1], min(open_file_limit() // 8, _MOST_CONNECTIONS))
        self._handshakes: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(
            target=asyncio.run, args=(self._serve(),), name="netlift-http", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        """Takes no more connections, and answers the requests under way."""
        self._peers.patience = self._grace_seconds / 2
        self._server.should_exit = True
        self._thread.join()

    async def _serve(self) -> None:
        # uvicorn is given no socket: it would accept connections until the process had no file left.
        serving = asyncio.create_task(self._server.serve(sockets=[]))
        watching = asyncio.create_task(self._peers.watch())
        accepting = asyncio.create_task(self._accept())
        while not (self._server.should_exit or serving.done()):
            await asyncio.sleep(0.05)
        accepting.cancel()
        await asyncio.wait([accepting])
        self._listener.close()
        await serving
        watching.cancel()

    async def _accept(self) -> None:
        self._listener.setblocking(False)
        while True:
            try:
                connection, _ = self._listener.accept()
            except BlockingIOError:
                await self._await_connection()
                continue
            except ConnectionError:
                continue
            except OSError as error:
                logger.warning("Connections cannot be accepted: %s.", error.strerror)
                await asyncio.sleep(1)
                continue
            connection.setblocking(False)
            handshake = asyncio.create_task(self._hand_over(await self._peers.admit(connection)))
            self._handshakes.add(handshake)
            handshake.add_done_callback(self._handshakes.discard)
            # Accepting does not yield while connections are waiting.
            await asyncio.sleep(0)

    async def _await_connection(self) -> None:
        """asyncio's `sock_accept` logs a traceback if it is cancelled just as a connection arrives."""
        loop, waiting = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._listener, waiting.set)
        try:
            await waiting.wait()
        finally:
            loop.remove_reader(self._listener)

    async def _hand_over(self, peer: Peer) -> None:
        protocol = partial(H11Protocol, self._server.config, self._server.server_state, {"peer": peer})
        with suppress(OSError):
            peer.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(protocol, peer.connection, ssl=self._tls)
