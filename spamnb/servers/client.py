"""One client's connection, and a message that it has sent, each in little memory."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Iterable, Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import TypeVar

Value = TypeVar("Value")

# Every connection may hold a few of these.
PIECE_BYTES = 8 << 10
_SPOOLED_BYTES = 32 << 10
# A whole request may take this many idle timeouts, so that a trickle can't keep its place for ever.
_TIMEOUTS_PER_REQUEST = 10
_PIECES_PER_TURN = 64


class Client:
    """One client's connection. It raises TimeoutError when the other side is too slow."""

    def __init__(self, connection: socket.socket, idle_seconds: float) -> None:
        connection.setblocking(False)
        self.socket, self._idle_seconds = connection, idle_seconds
        self._pieces = 0
        # Set while a connection is kept for many requests: whether one is under way.
        self.is_busy: bool | None = None
        self.start_request()

    def start_request(self) -> None:
        self._deadline = time.monotonic() + self._idle_seconds * _TIMEOUTS_PER_REQUEST

    def hold(self, idle_seconds: float, is_busy: bool) -> None:
        self._idle_seconds, self.is_busy = idle_seconds, is_busy
        self.start_request()

    def stop_receiving(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RD)

    async def receive(self, size: int = _SPOOLED_BYTES) -> bytes:
        await self._give_way()
        try:
            return self.socket.recv(size)
        except BlockingIOError:
            if self.socket.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK"):
                # A sender that expects no reply would wait 40 ms for a delayed acknowledgement.
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return await self._in_time(asyncio.get_running_loop().sock_recv(self.socket, size))

    async def send(self, chunks: Iterable[bytes]) -> None:
        gathered = b""
        for chunk in chunks:
            gathered += chunk
            if len(gathered) >= PIECE_BYTES:
                await self._send(gathered)
                gathered = b""
        if gathered:
            await self._send(gathered)

    async def hang_up(self, linger_seconds: float) -> None:
        """Stop sending, and read off what the client still sends.

        Closing with input unread resets the connection, and the client may lose the reply.
        """
        self._deadline = time.monotonic() + linger_seconds
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
            while await self.receive() and time.monotonic() < self._deadline:
                pass

    async def _send(self, data: bytes) -> None:
        await self._give_way()
        with suppress(BlockingIOError):
            data = data[self.socket.send(data) :]
        if data:
            await self._in_time(asyncio.get_running_loop().sock_sendall(self.socket, data))

    async def _in_time(self, waiting: Awaitable[Value]) -> Value:
        async with asyncio.timeout(min(self._idle_seconds, self._deadline - time.monotonic())):
            return await waiting

    async def _give_way(self) -> None:
        """Give others a turn. A fast client never has to be waited for, and would keep them out."""
        self._pieces += 1
        if not self._pieces % _PIECES_PER_TURN:
            await asyncio.sleep(0)


class Spool:
    """Bytes that wait in a private temporary file, unless they are few."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_SPOOLED_BYTES, buffering=0)
        self.size = 0

    def write(self, data: bytes) -> None:
        self._file.seek(self.size)
        while data:
            written = self._file.write(data)
            self.size, data = self.size + written, data[written:]

    def pieces(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Read the bytes back in pieces. More may be written meanwhile."""
        end = self.size if end is None else end
        for place in range(start, end, PIECE_BYTES):
            self._file.seek(place)
            yield self._file.read(min(end - place, PIECE_BYTES))

    def close(self) -> None:
        self._file.close()
