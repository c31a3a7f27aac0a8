"""Passing a follower's lessons on to the primary."""

import asyncio
from contextlib import closing

from spamnb.errors import SettingsError
from spamnb.servers.spamd_wire import MAX_HEADER_BYTES, Request, RequestError

_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 90


class Primary:
    """`address` is HOST:PORT or a socket's path."""

    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        if "/" not in address and not (host and port.isdecimal() and int(port) < 1 << 16):
            raise SettingsError(f"--primary takes HOST:PORT or a socket's path, not {address!r}")
        self._address, self._host, self._port = address, host.strip("[]"), port

    async def reply_to(self, request: Request) -> bytes:
        """The primary's own, so that no lesson is acknowledged before it has been stored."""
        headers = request.headers | {"content-length": str(request.body.size)}
        head = "".join(f"{name.capitalize()}: {value}\r\n" for name, value in headers.items())
        try:
            reader, writer = await asyncio.wait_for(self._connect(), _CONNECT_SECONDS)
            with closing(writer):
                async with asyncio.timeout(_ANSWER_SECONDS):
                    writer.write(f"TELL SPAMC/1.5\r\n{head}\r\n".encode(errors="surrogateescape"))
                    for piece in request.body.pieces():
                        writer.write(piece)
                        await writer.drain()
                    reply = await reader.readuntil(b"\r\n")
                    while line := await reader.readline():
                        reply += line[: MAX_HEADER_BYTES - len(reply)]
                    return reply
        except (OSError, EOFError, asyncio.LimitOverrunError):
            raise RequestError(
                "EX_TEMPFAIL", "the primary is away; teach this again later"
            ) from None

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if "/" in self._address:
            return await asyncio.open_unix_connection(self._address)
        return await asyncio.open_connection(self._host, int(self._port))
