"""Cuts off HTTP peers that stall. uvicorn times only the pause between two requests."""

import asyncio
import logging
import socket
import time
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from netlift_estimator._service.sparing import Sparing

logger = logging.getLogger(__name__)

# For the TLS handshake and the head of a request together, and for each piece of a body or an answer.
_PATIENCE_SECONDS = 30.0
_PIECE_BYTES = 64 << 10

# On a full port, a peer that has kept the service waiting this long gives way to a new one.
_CROWDED_SECONDS = 0.5
_TICK_SECONDS = 0.1


class Peer:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.requests = 0
        """Those under way. With pipelining, the next begins just before the last has ended."""
        self.awaited_since: float | None = time.monotonic()
        """None while it is the service's turn, however long that takes."""

    def cut(self) -> None:
        """Its transport sees the end of the connection, at whatever stage it is, and closes it."""
        self.awaited_since = None
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


class Peers:
    """The open connections of one port."""

    def __init__(self, port: int, most: int) -> None:
        self.patience = _PATIENCE_SECONDS
        self._port = port
        self._most = most
        self._open: list[Peer] = []
        self._sparing = Sparing()

    async def admit(self, connection: socket.socket) -> Peer:
        """Returns once there is room. Meanwhile later connections wait in the kernel, and cost no file."""
        while len(self._open) >= self._most and len(self._still_open()) >= self._most:
            if self._sparing.is_due("full"):
                logger.warning(
                    "Port %d is at its limit of %d connections, so idle ones are closed early.",
                    self._port,
                    self._most,
                )
            # Anyone can open a connection, but only who has the token keeps a request under way.
            idle = [peer for peer in self._open if not peer.requests]
            if stalled := _stalled(idle or self._open, _CROWDED_SECONDS):
                idlest = min(stalled, key=lambda peer: peer.awaited_since or 0)
                idlest.cut()
                self._open.remove(idlest)
                await asyncio.sleep(0)
            else:
                await asyncio.sleep(_TICK_SECONDS)
        self._open.append(peer := Peer(connection))
        return peer

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            for peer in _stalled(self._still_open(), self.patience):
                peer.cut()

    def _still_open(self) -> list[Peer]:
        self._open = [peer for peer in self._open if peer.connection.fileno() >= 0]
        return self._open


def _stalled(peers: list[Peer], seconds: float) -> list[Peer]:
    before = time.monotonic() - seconds
    return [peer for peer in peers if peer.awaited_since is not None and peer.awaited_since < before]


def timed(app: ASGIApp) -> ASGIApp:
    """Tells the `Peer` in each request's state whose turn it is."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        peer: Peer = scope["state"]["peer"]
        exchange = _Exchange(peer, receive, send)
        peer.requests += 1
        peer.awaited_since = None
        try:
            with suppress(ClientDisconnect):
                await app(scope, exchange.receive, exchange.send)
        finally:
            peer.requests -= 1
            if not peer.requests:
                peer.awaited_since = time.monotonic()

    return answer


class _Exchange:
    def __init__(self, peer: Peer, receive: Receive, send: Send) -> None:
        self._peer = peer
        self._receive = receive
        self._send = send
        self._uploading = True
        self._piece_due = 0
        self._piece_since = 0.0

    async def receive(self) -> Message:
        # After the body, an application listens only to learn that the peer has left.
        if not self._uploading:
            return await self._receive()
        if self._piece_due <= 0:
            self._piece_due, self._piece_since = _PIECE_BYTES, time.monotonic()
        self._peer.awaited_since = self._piece_since
        message = await self._receive()
        self._peer.awaited_since = None
        self._piece_due -= len(message.get("body", b""))
        self._uploading = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        """In pieces, each of which waits for room, so that a slow reader is told from one that stopped."""
        body, start = message.get("body", b""), 0
        while len(body) - start > _PIECE_BYTES:
            await self._send_piece({**message, "body": body[start : start + _PIECE_BYTES], "more_body": True})
            start += _PIECE_BYTES
            # Lets a lost connection be noticed, or asyncio would warn of each further piece.
            await asyncio.sleep(0)
        await self._send_piece({**message, "body": body[start:]} if start else message)

    async def _send_piece(self, message: Message) -> None:
        self._peer.awaited_since = time.monotonic()
        await self._send(message)
        self._peer.awaited_since = None
