"""What a follower asks of the primary: to learn lessons, and to score with personal stores."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial
from itertools import chain

from spamnb import log
from spamnb.errors import SettingsError
from spamnb.servers.client import Spool
from spamnb.servers.parcel import Parcel, Pieces, Verdicts
from spamnb.servers.spamd_wire import Request, RequestError, verdicts_from

_CONNECT_SECONDS, _LESSON_SECONDS = 5, 90
# Mail waits for a verdict this long, and longer for a large message or many people.
_VERDICT_SECONDS, _SLOW_SECONDS, _BYTES_A_SECOND = 2, 30, 2 << 20
# After a failure, mail doesn't wait for it again for so long.
_AWAY_SECONDS = 4
_REPLY_BYTES = 4 << 20
_MOST_HELD = 2000


class Primary:
    """The primary, as a follower reaches it. `address` is HOST:PORT or a socket's path."""

    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        if "/" not in address and not (host and port.isdecimal() and int(port) < 1 << 16):
            raise SettingsError(f"--primary takes HOST:PORT or a socket's path, not {address!r}")
        self._address, self._host, self._port = address, host.strip("[]"), port
        self._away_until: float | None = None
        # Outgoing mail that the primary has yet to learn from.
        self._held: deque[Parcel] = deque()
        self._spool = Spool()
        self._catching_up: asyncio.Task[None] | None = None

    async def reply_to(self, request: Request) -> bytes:
        """The primary's own reply to a lesson, so that none is acknowledged before it is stored."""
        headers = request.headers | {"content-length": str(request.body.size)}
        if not (reply := await self._ask("TELL", headers, request.body.pieces(), _LESSON_SECONDS)):
            raise RequestError("EX_TEMPFAIL", "the primary is away; teach this again later")
        return reply

    async def verdicts(self, parcel: Parcel, is_slow: bool) -> Verdicts | None:
        """The primary's verdicts, or None if it is away."""
        was_away = self._away_until is not None
        if self._away_until is not None:
            if time.monotonic() < self._away_until:
                return None
            self._away_until = time.monotonic() + _AWAY_SECONDS  # one message tries for all
        seconds = (_SLOW_SECONDS if is_slow else _VERDICT_SECONDS) + parcel.size / _BYTES_A_SECOND
        found = verdicts_from(await self._send("VERDICTS", parcel, seconds))
        self._away_until = None if found else time.monotonic() + _AWAY_SECONDS
        if found and was_away:
            log.to_stderr("the primary is back")
        elif not found and not was_away:
            log.to_stderr("the primary is away, so mail is scored with this host's stores")
        return found

    async def pass_on_sent(self, parcel: Parcel) -> str:
        """Have the primary learn from outgoing mail, now or when it is back. Says how that went."""
        is_away = self._held or time.monotonic() < (self._away_until or 0)
        if not is_away and (reply := await self._send("SENT", parcel, _VERDICT_SECONDS)):
            return f"passed on to the primary: {status_of(reply)}"
        if len(self._held) == _MOST_HELD:
            return "not learnt: the primary is away"
        message, recipients = self._copy(parcel.pieces), self._copy(parcel.recipient_lines)
        if not self._held:
            self._catching_up = asyncio.create_task(self._catch_up())
        self._held.append(parcel._replace(pieces=message, recipient_lines=recipients))
        return "held until the primary is back"

    def _copy(self, pieces: Pieces) -> Pieces:
        start = self._spool.size
        for piece in pieces():
            self._spool.write(piece)
        return partial(self._spool.pieces, start, self._spool.size)

    async def _catch_up(self) -> None:
        while self._held:
            if await self._send("SENT", self._held[0], _LESSON_SECONDS):
                self._held.popleft()
            else:
                await asyncio.sleep(_AWAY_SECONDS)
        self._spool.close()
        self._spool = Spool()

    async def _send(self, verb: str, parcel: Parcel, seconds: float) -> bytes:
        headers = {
            "user": parcel.user,
            "sender": parcel.sender,
            "recipients-length": parcel.recipient_bytes,
            "content-length": parcel.recipient_bytes + parcel.size,
        }
        body = chain(parcel.recipient_lines(), parcel.pieces())
        return await self._ask(verb, headers, body, seconds)

    async def _ask(
        self, verb: str, headers: Mapping[str, object], body: Iterable[bytes], seconds: float
    ) -> bytes:
        """Send the primary a request, and return its reply, or nothing."""
        head = "".join(f"{name.capitalize()}: {value}\r\n" for name, value in headers.items())
        try:
            async with asyncio.timeout(min(seconds, _CONNECT_SECONDS)):
                reader, writer = await self._connect()
            with closing(writer):
                async with asyncio.timeout(seconds):
                    writer.write(f"{verb} SPAMC/1.5\r\n{head}\r\n".encode(errors="surrogateescape"))
                    for piece in body:
                        writer.write(piece)
                        await writer.drain()
                    reply = await reader.readuntil(b"\r\n")
                    while len(reply) < _REPLY_BYTES and (more := await reader.read(1 << 16)):
                        reply += more
                    return reply
        except (OSError, EOFError, asyncio.LimitOverrunError):
            return b""

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if "/" in self._address:
            return await asyncio.open_unix_connection(self._address)
        return await asyncio.open_connection(self._host, int(self._port))


def status_of(reply: bytes) -> str:
    return reply.partition(b"\r")[0].decode("latin-1")
