"""Marking or rejecting mail for Postfix and Sendmail while they take it in."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from spamnb import log
from spamnb.engine.classifier import Result, unsure
from spamnb.engine.delivery import verdict_headers
from spamnb.engine.inputs import Parsed
from spamnb.errors import SpamnbError, describe, printable
from spamnb.mail.message import OWN_HEADER
from spamnb.mail.verdicts import SPAMASSASSIN_HEADERS
from spamnb.servers import milter_wire as wire
from spamnb.servers.client import Client
from spamnb.servers.parcel import Verdicts
from spamnb.servers.people import FEW_PEOPLE, UNDECIDED, People, for_all
from spamnb.servers.scoring import SHARED, Filters, kept
from spamnb.servers.site import Site
from spamnb.servers.tally import Tally, verdict_line
from spamnb.servers.transaction import Transaction
from spamnb.store.history import DELIVERED

# The mail server keeps a connection for a whole SMTP session, and is silent during a slow upload.
_SESSION_SECONDS = 3600
_OWN_HEADERS = {name.lower(): name for name in (OWN_HEADER, *SPAMASSASSIN_HEADERS)}
_CONNECTION_MACROS = ("j", "daemon_name")
_MACROS = (*_CONNECTION_MACROS, "i", "auth_authen", "auth_type", "rcpt_mailer")
# Headers, and the first parts, tell whether a program sent it.
_SENT_BYTES = 256 << 10
_ENVELOPE_CHARS = 320
_REJECTED = "rejected"


class _Peer(NamedTuple):
    """The SMTP client."""

    name: str = "unknown"
    address: str = ""
    helo: str = ""


class _Decision(NamedTuple):
    result: Result
    rejects: bool
    log: str
    afterwards: Callable[[], None] = lambda: None


class Milter(NamedTuple):
    filters: Filters
    site: Site
    people: People
    tally: Tally

    async def attend(self, client: Client) -> None:
        """Serve one connection of the mail server.

        On any failure the connection closes, and the mail server's default action applies.
        """
        session = _Session(self, client)
        try:
            await session.run()
        finally:
            session.mail.close()

    async def turn_away(self, client: Client) -> None:
        self.tally.error()
        log.to_stderr("refused: too many connections")


class _Session:
    def __init__(self, milter: Milter, client: Client) -> None:
        self._filters, self._site, self._people, self._tally = milter
        self._client, self._packets = client, wire.Packets(client)
        self._terms, self._peer, self.mail = wire.Terms(), _Peer(), Transaction()
        self._macros: dict[str, str] = {}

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
            named = wire.macros(data).items()
            self._macros.update((key, _short(value)) for key, value in named if key in _MACROS)
            return b""
        elif command in (wire.ABORT, wire.NEXT_CONNECTION):
            self._rest()
            return b""
        elif command == wire.CONNECT:
            host, address = map(_short, wire.host_and_address(data))
            self._peer = _Peer("unknown" if host.startswith("[") else host, address)
        elif command == wire.HELO:
            self._peer = self._peer._replace(helo=_short(wire.first_string(data)))
        elif command == wire.MAIL:
            self.mail.close()
            self.mail = Transaction(_address(data))
            self._client.hold(_SESSION_SECONDS, is_busy=True)
        elif command == wire.RECIPIENT:
            self._take_recipient(_address(data))
        return self._terms.go_on(command)

    def _take_recipient(self, recipient: str) -> None:
        self.mail.add_recipient(recipient)
        mailer = self._macros.pop("rcpt_mailer", "")
        if self._site.is_left_by(recipient, self._is_submission(), self._peer.address, mailer):
            self.mail.leaves_the_site = True

    def _is_submission(self) -> bool:
        """Whether the client has logged in, or has come to a port called ORIGINATING.

        Postfix's master.cf gives its submission ports that name.
        """
        has_logged_in = self._macros.get("auth_authen") or self._macros.get("auth_type")
        return bool(has_logged_in) or self._macros.get("daemon_name") == "ORIGINATING"

    def _rest(self) -> None:
        self.mail.close()
        self.mail = Transaction()
        self._macros = {name: self._macros.get(name, "") for name in _CONNECTION_MACROS}
        self._client.hold(_SESSION_SECONDS, is_busy=False)

    async def _finish(self) -> None:
        if self.mail.leaves_the_site:
            await self._client.send(self._changes([]))
            self._log("outgoing, so not scored")
        else:
            await self._judge()
        if self._filters.per_user and (login := self._macros.get("auth_authen")):
            await self._learn_sent(login)
        self._rest()

    async def _learn_sent(self, login: str) -> None:
        parcel = self.mail.parcel(b"", _SENT_BYTES)._replace(user=login, sender=self.mail.sender)
        try:
            outcome = await self._people.learn_sent(parcel)
        except (SpamnbError, OSError) as error:
            outcome = f"not learnt: {describe(error)}"
        self._log(f"sent by user={login} {outcome}")

    async def _judge(self) -> None:
        started = time.perf_counter()
        decision = await self._people.judge(self.mail.parcel(self._trace()), self._decide)
        if decision.rejects:
            await self._client.send([wire.rejection("Message rejected as spam")])
        else:
            headers = verdict_headers(decision.result, spam_headers=True)
            await self._client.send(self._changes(headers))
        self._tally.verdict(decision.result, time.perf_counter() - started, decision.rejects)
        self._log(decision.log)
        decision.afterwards()

    def _decide(self, mail: Parsed, verdicts: Verdicts) -> _Decision:
        if self.mail.failure:
            verdicts = Verdicts(dict.fromkeys(verdicts.results, unsure(self.mail.failure)))
        elif self._filters.per_user and self.mail.has_more_recipients:
            verdicts = verdicts._replace(is_everyone=False)
        results = verdicts.results
        result = for_all(results.values()) if verdicts.is_everyone else UNDECIDED
        line = verdict_line(mail, _who(list(results)), self.mail.spool.size, result)
        if rejects := self._rejects(verdicts):
            line += f" {_REJECTED}"
            for name, each in results.items():
                results[name] = each._replace(reason=each.reason or _REJECTED)
        action = _REJECTED if rejects else DELIVERED
        record = partial(self._people.record, kept(mail, may_wait=True), verdicts, action)
        if len(results) <= FEW_PEOPLE:
            return _Decision(result, rejects, line, afterwards=record)
        record()  # here, beside the server, where so many keep nobody else waiting
        return _Decision(result, rejects, line)

    def _rejects(self, verdicts: Verdicts) -> bool:
        cutoff = self._filters.shared.settings.reject_cutoff
        if cutoff is None or self._is_submission():
            return False
        if verdicts.is_stand_in or not verdicts.is_everyone:
            return False
        results = verdicts.results.values()
        return all(each.verdict == "spam" and each.probability >= cutoff for each in results)

    def _log(self, line: str) -> None:
        log.to_stderr(f"MILTER queue={self._macros.get('i') or '-'} {line}")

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


def _who(names: list[str]) -> str | None:
    """For the log: the one person, or how many there are."""
    if len(names) > 1:
        return f"({len(names)})"
    return None if names == [SHARED] else names[0]


def _address(data: bytes) -> str:
    return re.sub("^<|>$", "", _short(wire.first_string(data)))


def _short(text: str) -> str:
    return printable(text[:_ENVELOPE_CHARS])
