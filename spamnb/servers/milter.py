"""Marking or rejecting mail for Postfix and Sendmail while they take it in."""

import os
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
from spamnb.servers.tally import Tally, verdict_line

# The mail server keeps a connection for a whole SMTP session, and is silent during a slow upload.
_SESSION_SECONDS = 3600
_OWN_HEADERS = {name.lower(): name for name in (OWN_HEADER, *SPAMASSASSIN_HEADERS)}
_MACROS = ("i", "j", "auth_authen", "auth_type")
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
        self.recipients: list[str] = []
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

    async def run(self) -> None:
        packets = wire.Packets(self._client)
        while (packet := await packets.next())[0] != wire.QUIT:
            if packet[0] == wire.END:
                self.mail.write(packet[1])
                await self._finish()
            elif reply := self._take(*packet):
                await self._client.send([reply])

    def _take(self, command: int, data: bytes) -> bytes:
        """Note what a packet says, and return the reply, if it wants one."""
        if command == wire.HEADER:
            name, _, value = data.removesuffix(b"\0").partition(b"\0")
            if own := _OWN_HEADERS.get(name.rstrip().lower().decode("latin-1")):
                self.mail.forged[own] += 1
            else:
                self.mail.write(
                    name + (b":" if self._terms.keeps_spaces else b": ") + value + b"\n"
                )
        elif command == wire.END_OF_HEADERS:
            self.mail.write(b"\n")
        elif command == wire.BODY:
            self.mail.write(data)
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
        elif command == wire.RECIPIENT and len(self.mail.recipients) <= _MOST_RECIPIENTS:
            self.mail.recipients.append(_address(data))
        return self._terms.go_on(command)

    def _rest(self) -> None:
        self.mail.spool.close()
        self.mail = _Mail()
        self._macros = {"j": self._macros.get("j", "")}
        self._client.hold(_SESSION_SECONDS, is_busy=False)

    async def _finish(self) -> None:
        started, mail = time.perf_counter(), self.mail

        def work() -> tuple[Result, bool, str, Callable[[], None]]:
            data = gathered(chain([self._trace()], mail.spool.pieces()))
            recipients = dict.fromkeys(mail.recipients)
            is_personal = len(recipients) == 1
            spamnb = self._filter_for(mail.recipients[0]) if is_personal else self._filters.shared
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
            return result, rejects, line, recorder(spamnb, data, result)

        result, rejects, line, record = await self._filters.run(work, mail.spool.size)
        await self._client.send(
            [wire.rejection("Message rejected as spam")] if rejects else self._changes(result)
        )
        self._tally.verdict(result, time.perf_counter() - started, is_rejected=rejects)
        log.to_stderr(f"MILTER queue={self._macros.get('i') or '-'} {line}{' rejected' * rejects}")
        record()
        self._rest()

    def _changes(self, result: Result) -> Iterator[bytes]:
        for name, copies in self.mail.forged.items():
            # From the last, so that no removal renumbers the others.
            yield from (self._terms.removal(name, n) for n in range(copies, 0, -1))
        for name, value in reversed(verdict_headers(result, spam_headers=True)):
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
        """Stores are named after addresses or after accounts, as the site's logins are."""
        mailbox, at, domain = (
            recipient.lower().rpartition("@") if "@" in recipient else (recipient, "", "")
        )
        account, settings = mailbox.partition("+")[0], self._filters.shared.settings
        names = [mailbox + at + domain, account + at + domain, account]
        known = (name for name in names if os.path.exists(settings._replace(user=name).store))
        with suppress(SettingsError):
            return self._filters.for_user(next(known, names[1]))
        return self._filters.shared

    def _rejects(self, result: Result) -> bool:
        cutoff = self._filters.shared.settings.reject_cutoff
        is_submission = self._macros.get("auth_authen") or self._macros.get("auth_type")
        if cutoff is None or is_submission or len(self.mail.recipients) > _MOST_RECIPIENTS:
            return False
        return result.verdict == "spam" and result.probability >= cutoff


def _address(data: bytes) -> str:
    return re.sub("^<|>$", "", _short(wire.strings(data)[0]))


def _short(text: str) -> str:
    return printable(text[:_ENVELOPE_CHARS])
