"""Marking or rejecting mail for Postfix and Sendmail while they take it in."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from spamnb import limits, log
from spamnb.engine.classifier import Result, unsure
from spamnb.engine.delivery import or_unsure, verdict_headers
from spamnb.errors import SettingsError, describe, printable
from spamnb.filter import Filter
from spamnb.mail.message import OWN_HEADER
from spamnb.mail.verdicts import SPAMASSASSIN_HEADERS
from spamnb.servers import milter_wire as wire
from spamnb.servers.client import Client, Spool
from spamnb.servers.scoring import Filters, gathered, recorder
from spamnb.servers.site import Site
from spamnb.servers.tally import Tally, verdict_line
from spamnb.store.history import DELIVERED

# The mail server keeps a connection for a whole SMTP session, and is silent during a slow upload.
_SESSION_SECONDS = 3600
_OWN_HEADERS = {name.lower(): name for name in (OWN_HEADER, *SPAMASSASSIN_HEADERS)}
_CONNECTION_MACROS = ("j", "daemon_name")
_MACROS = (*_CONNECTION_MACROS, "i", "auth_authen", "auth_type", "rcpt_mailer")
_MOST_RECIPIENTS = 100
_ENVELOPE_CHARS = 320


class _Peer(NamedTuple):
    """The SMTP client."""

    name: str = "unknown"
    address: str = ""
    helo: str = ""


class _Mail:
    """One SMTP transaction. `forged` counts the verdict headers that came with it."""

    def __init__(self, sender: str = "") -> None:
        self.sender, self.spool = sender, Spool()
        # As bytes, since text can take four times the room.
        self.recipients: list[bytes] = []
        self.leaves_the_site = False
        self.forged: Counter[str] = Counter()
        self.failure: str | None = None

    def write(self, data: bytes) -> None:
        try:
            if self.spool.size < limits.MESSAGE_BYTES and not self.failure:
                self.spool.write(data)
        except OSError as error:
            self.failure = describe(error)


class Milter:
    def __init__(self, filters: Filters, tally: Tally) -> None:
        self.filters, self.tally = filters, tally

    async def attend(self, client: Client) -> None:
        """On any failure the connection closes, and the mail server's default action applies."""
        session = _Session(self, client)
        try:
            await session.run()
        finally:
            session.mail.spool.close()

    async def turn_away(self, client: Client) -> None:
        self.tally.error()
        log.to_stderr("refused: too many connections")


class _Session:
    def __init__(self, milter: Milter, client: Client) -> None:
        self._filters, self._tally, self._client = milter.filters, milter.tally, client
        self._terms, self._peer, self.mail = wire.Terms(), _Peer(), _Mail()
        self._macros: dict[str, str] = {}
        self._packets, self._site = wire.Packets(client), Site(milter.filters.shared.settings)

    async def run(self) -> None:
        while True:
            command, data = await self._packets.next()
            if command == wire.QUIT:
                return
            if command == wire.HEADER:
                await self._take_header(data)
            elif command in (wire.BODY, wire.END):
                self.mail.write(data)
                while data := await self._packets.more():
                    self.mail.write(data)
            if command == wire.END:
                await self._finish()
            elif reply := self._take(command, data):
                await self._client.send([reply])

    async def _take_header(self, data: bytes) -> None:
        name, _, value = data.partition(b"\0")
        if own := _OWN_HEADERS.get(name.rstrip().lower().decode("latin-1")):
            self.mail.forged[own] += 1
            return
        data = name + (b":" if self._terms.keeps_spaces else b": ") + value
        while more := await self._packets.more():
            self.mail.write(data)
            data = more
        self.mail.write(data.removesuffix(b"\0") + b"\n")

    def _take(self, command: int, data: bytes) -> bytes:
        """Note what a packet says, and return the reply, if it wants one."""
        if command == wire.END_OF_HEADERS:
            self.mail.write(b"\n")
        elif command == wire.NEGOTIATE:
            self._terms = wire.Terms.agreed(data)
            self._rest()
            return self._terms.reply()
        elif command == wire.MACROS:
            words = wire.strings(data[1:])
            named = zip((name.strip("{}") for name in words[::2]), words[1::2], strict=False)
            self._macros.update((key, _short(value)) for key, value in named if key in _MACROS)
            return b""
        elif command in (wire.ABORT, wire.NEXT_CONNECTION):
            self._rest()
            return b""
        elif command == wire.CONNECT:
            name, _, rest = data.partition(b"\0")
            # A byte for the family and two for the port come before the address.
            host, address = (_short(wire.strings(each)[0]) for each in (name, rest[3:]))
            self._peer = _Peer("unknown" if host.startswith("[") else host, address)
        elif command == wire.HELO:
            self._peer = self._peer._replace(helo=_short(wire.strings(data)[0]))
        elif command == wire.MAIL:
            self.mail.spool.close()
            self.mail = _Mail(_address(data))
            self._client.hold(_SESSION_SECONDS, is_busy=True)
        elif command == wire.RECIPIENT:
            self._take_recipient(_address(data))
        return self._terms.go_on(command)

    def _take_recipient(self, recipient: str) -> None:
        if len(self.mail.recipients) <= _MOST_RECIPIENTS:
            self.mail.recipients.append(recipient.encode()[:_ENVELOPE_CHARS])
        mailer = self._macros.pop("rcpt_mailer", "")
        if self._site.is_left_by(recipient, self._is_submission(), self._peer.address, mailer):
            self.mail.leaves_the_site = True

    def _is_submission(self) -> bool:
        """Postfix's master.cf gives its submission ports that name."""
        has_logged_in = self._macros.get("auth_authen") or self._macros.get("auth_type")
        return bool(has_logged_in) or self._macros.get("daemon_name") == "ORIGINATING"

    def _rest(self) -> None:
        self.mail.spool.close()
        self.mail = _Mail()
        self._macros = {name: self._macros.get(name, "") for name in _CONNECTION_MACROS}
        self._client.hold(_SESSION_SECONDS, is_busy=False)

    async def _finish(self) -> None:
        if self.mail.leaves_the_site:
            await self._client.send(self._changes([]))
            log.to_stderr(f"MILTER queue={self._macros.get('i') or '-'} outgoing, so not scored")
        else:
            await self._judge()
        self._rest()

    async def _judge(self) -> None:
        started, mail = time.perf_counter(), self.mail

        def work() -> tuple[Result, bool, str, Callable[[], None]]:
            data = gathered(chain([self._trace()], mail.spool.pieces()))
            recipients = [each.decode(errors="ignore") for each in dict.fromkeys(mail.recipients)]
            is_personal = len(recipients) == 1
            spamnb = self._filter_for(recipients[0]) if is_personal else self._filters.shared
            result = (
                unsure(mail.failure) if mail.failure else or_unsure(partial(spamnb.classify, data))
            )
            rejects = self._rejects(result) and all(
                each is spamnb or self._rejects(or_unsure(partial(each.classify, data)))
                for each in map(self._filter_for, recipients)
            )
            line = verdict_line(data, spamnb.settings.user, mail.spool.size, result)
            if rejects and not result.reason:
                result = result._replace(reason="rejected")
            return (
                result,
                rejects,
                line,
                recorder(spamnb, data, result, True, "rejected" if rejects else DELIVERED),
            )

        result, rejects, line, record = await self._filters.run(work, mail.spool.size)
        headers = verdict_headers(result, spam_headers=True)
        await self._client.send(
            [wire.rejection("Message rejected as spam")] if rejects else self._changes(headers)
        )
        self._tally.verdict(result, time.perf_counter() - started, is_rejected=rejects)
        log.to_stderr(f"MILTER queue={self._macros.get('i') or '-'} {line}{' rejected' * rejects}")
        record()

    def _changes(self, headers: list[tuple[str, str]]) -> Iterator[bytes]:
        for name, copies in self.mail.forged.items():
            # From the last, so that no removal renumbers the others.
            yield from (self._terms.removal(name, n) for n in range(copies, 0, -1))
        for name, value in reversed(headers):
            yield self._terms.insertion(name, value)
        yield self._terms.go_on(wire.END)

    def _trace(self) -> bytes:
        """The headers that the mail server will have added by the time of delivery."""
        name, address, helo = self._peer
        if ":" in address and not address.lower().startswith("ipv6:"):
            address = f"IPv6:{address}"
        origin = f"from {helo or name} ({name} [{address}])\n\t" if address else ""
        received = f"{origin}by {self._macros.get('j') or 'localhost'} with ESMTP"
        return f"Return-Path: <{self.mail.sender}>\nReceived: {received}\n".encode()

    def _filter_for(self, recipient: str) -> Filter:
        with suppress(SettingsError):
            return self._filters.for_user(self._site.person(recipient))
        return self._filters.shared

    def _rejects(self, result: Result) -> bool:
        cutoff = self._filters.shared.settings.reject_cutoff
        if cutoff is None or self._is_submission() or len(self.mail.recipients) > _MOST_RECIPIENTS:
            return False
        return result.verdict == "spam" and result.probability >= cutoff


def _address(data: bytes) -> str:
    return re.sub("^<|>$", "", _short(wire.strings(data)[0]))


def _short(text: str) -> str:
    return printable(text[:_ENVELOPE_CHARS])
