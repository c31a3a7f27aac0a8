"""Answering spamd requests with a `Filter`."""

import os
import pwd
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from spamnb import log
from spamnb.engine.classifier import SPAM_POINTS, Result
from spamnb.engine.delivery import stamped
from spamnb.engine.inputs import Parsed
from spamnb.errors import MailboxError, SpamnbError, describe
from spamnb.filter import Filter
from spamnb.mail.verdicts import SPAM_STATUS, symbol
from spamnb.servers.client import Client, Spool
from spamnb.servers.parcel import Parcel, Verdicts
from spamnb.servers.people import People
from spamnb.servers.primary import Primary, status_of
from spamnb.servers.scoring import LARGE_BYTES, SHARED, Filters, gathered, kept
from spamnb.servers.spamd_wire import (
    VERBS_WITHOUT_MESSAGE,
    Request,
    RequestError,
    error_reply,
    read_request,
    reply_head,
    verdicts_reply,
)
from spamnb.servers.tally import Tally, about, verdict_line
from spamnb.settings import is_user_name
from spamnb.store.history import DELIVERED

_LINGER_SECONDS = 1
_VERBS_THAT_ECHO = ("PROCESS", "HEADERS")


class _Answer(NamedTuple):
    chunks: Iterable[bytes]
    log: str | None = None
    afterwards: Callable[[], None] = lambda: None


class Spamd(NamedTuple):
    """The service that answers spamd requests.

    One that `is_for_rspamd` scores with the shared store, and replies as Rspamd needs.
    """

    filters: Filters
    people: People
    tally: Tally
    primary: Primary | None
    allow_learning: bool
    is_for_rspamd: bool = False

    async def attend(self, client: Client) -> None:
        with closing(Spool()) as body:
            try:
                request = await read_request(client, body)
                answer = await self._answer(request) if request else _Answer([])
            except RequestError as error:
                await self._refuse(client, error)
            except TimeoutError:
                await self._refuse(client, RequestError("EX_TEMPFAIL", "timed out"))
            except Exception as error:
                await self._refuse(client, RequestError("EX_IOERR", describe(error)))
            else:
                client.start_request()
                with suppress(OSError):  # the client has gone, and still has its message
                    await client.send(answer.chunks)
                if answer.log:
                    log.to_stderr(answer.log)
                await client.hang_up(0 if answer.log else _LINGER_SECONDS)
                answer.afterwards()

    async def turn_away(self, client: Client) -> None:
        await self._refuse(client, RequestError("EX_TEMPFAIL", "too many connections"))

    async def _answer(self, request: Request) -> _Answer:
        if request.verb in VERBS_WITHOUT_MESSAGE:
            return _Answer([b"SPAMD/1.5 0 PONG\r\n"] if request.verb == "PING" else [])
        if request.verb in ("TELL", "SENT") and not self.allow_learning:
            raise RequestError("EX_NOPERM", "learning is off; see --allow-learning")
        if request.verb == "SENT":
            outcome = await self.people.learn_sent(request.parcel())
            return _Answer([reply_head({})], f"SENT from a follower: {outcome}")
        user = SHARED if self.is_for_rspamd else request.headers.get("user", SHARED)
        if self.filters.per_user and not is_user_name(user):
            raise RequestError("EX_NOUSER", "bad user name")
        if request.verb == "VERDICTS":
            return await self._answer_follower(request.parcel())
        if request.verb == "TELL" and self.primary:
            reply = await self.primary.reply_to(request)
            return _Answer([reply], f"TELL passed on to the primary: {status_of(reply)}")
        started = time.perf_counter()
        # Measuring a compressed message inflates all of it, which may be slow.
        parcel = await self.filters.run(request.parcel, request.size(at_most=LARGE_BYTES + 1))
        parcel = parcel._replace(user=user)
        if request.verb == "TELL":
            return await self._teach(request, parcel)
        return await self._score(request, parcel, started)

    async def _score(self, request: Request, parcel: Parcel, started: float) -> _Answer:
        def conclude(mail: Parsed, verdicts: Verdicts) -> _Answer:
            (result,) = verdicts.results.values()
            self.tally.verdict(result, time.perf_counter() - started)
            named = request.headers.get("user")
            line = f"{request.verb} {verdict_line(mail, named, parcel.size, result)}"
            reply = _rspamd_reply(result) if self.is_for_rspamd else _verdict_reply(request, result)
            mail = kept(mail, may_wait=request.verb in _VERBS_THAT_ECHO)
            return _Answer(reply, line, partial(self.people.record, mail, verdicts, DELIVERED))

        return await self.people.judge(parcel, conclude)

    async def _answer_follower(self, parcel: Parcel) -> _Answer:
        """Give a follower the verdicts. It keeps the history, and counts the verdict."""

        def conclude(mail: Parsed, verdicts: Verdicts) -> _Answer:
            line = f"VERDICTS {about(mail, parcel.user, parcel.size)}"
            return _Answer([verdicts_reply(verdicts)], line)

        return await self.people.judge(parcel, conclude, may_ask=False)

    async def _teach(self, request: Request, parcel: Parcel) -> _Answer:
        spamnb = self.filters.for_user(self.people.store_of(parcel.user))
        _refuse_slip(spamnb)

        def work() -> _Answer:
            mail = gathered(parcel.pieces())
            store = "shared" if spamnb is self.filters.shared else "personal"
            if not os.path.exists(spamnb.settings.store):
                store += " (new)"
            done, lesson, outcome = _tell(spamnb, request, mail)
            if done:
                self.tally.lesson(lesson)
            message = about(mail, request.headers.get("user"), parcel.size)
            return _Answer([reply_head(done)], f"TELL {message} {outcome} store={store}")

        return await self.filters.run(work, parcel.size, writes=True)

    async def _refuse(self, client: Client, error: RequestError) -> None:
        self.tally.error()
        log.to_stderr(f"refused: {error}")
        with suppress(OSError):
            await client.send([error_reply(error)])
        # A client that is too slow, or one too many, isn't waited for.
        await client.hang_up(0 if error.status == "EX_TEMPFAIL" else _LINGER_SECONDS)


def _refuse_slip(spamnb: Filter) -> None:
    """Refuse a lesson for root, or for the server's own account if that has no store.

    Without -u, spamc names the account that runs it. An administrator's lesson would be lost.
    """
    name, is_service = spamnb.settings.user, False
    if name and not os.path.exists(spamnb.settings.store):
        with suppress(KeyError):
            is_service = name == pwd.getpwuid(os.geteuid()).pw_name
    if name == "root" or is_service:
        advice = f"give spamc -u NAME to teach a person, or -u {SHARED} to teach the whole site"
        raise RequestError("EX_NOUSER", f"{name} is not a reader of mail; {advice}")


def _tell(spamnb: Filter, request: Request, mail: Parsed) -> tuple[dict[str, str], str, str]:
    """The reply's headers, the kind of lesson, and the outcome for the log."""
    learn, forget = ("local" in request.headers.get(name, "") for name in ("set", "remove"))
    label = request.headers.get("message-class", "").lower()
    if (learn and forget) or (learn and label not in ("spam", "ham")):
        raise RequestError("EX_PROTOCOL", "TELL needs Set with a Message-class, or Remove")
    try:
        if learn:
            outcome = spamnb.learn(mail, label)
            return ({} if outcome == "known" else {"DidSet": "local"}), label, f"{label}={outcome}"
        if forget and spamnb.forget(mail):
            return {"DidRemove": "local"}, "forget", "forgotten"
    except SpamnbError as error:
        status = "EX_DATAERR" if isinstance(error, MailboxError) else "EX_IOERR"
        raise RequestError(status, describe(error)) from error
    return {}, "forget", "unchanged"


def _verdict_reply(request: Request, result: Result) -> Iterable[bytes]:
    # Exim wants this header straight after the status line.
    headers = {"Spam": f"{result.verdict == 'spam'} ; {result.points:.1f} / {SPAM_POINTS}"}
    if request.verb in _VERBS_THAT_ECHO:
        body = partial(_processed, request, result)
        return chain([reply_head(headers | {"Content-length": sum(map(len, body()))})], body())
    if request.verb == "CHECK":
        return [reply_head(headers)]
    text = ""
    if request.verb == "SYMBOLS":
        text = symbol(result.verdict)
    elif request.verb == "REPORT" or result.verdict == "spam":
        text = f"spamnb: {result.verdict}, probability {result.probability:.6f}\n"
    # Exim speaks 1.2, and can't find the report behind any other header.
    length = {"Content-length": len(text)} if request.version >= (1, 3) else {}
    return [reply_head({**headers, **length}) + text.encode()]


def _rspamd_reply(result: Result) -> list[bytes]:
    """The reply for Rspamd.

    Its client wants a score above zero, and "autolearn" after the tests. It believes the last line
    that looks like this one, so none of the sender's may follow.
    """
    status = f"No, score=1.0 required={SPAM_POINTS} tests={symbol(result.verdict)} autolearn=no"
    text = f"{SPAM_STATUS}: {status}\r\n\r\n".encode()
    return [reply_head({"Content-length": len(text)}) + text]


def _processed(request: Request, result: Result) -> Iterator[bytes]:
    pieces = request.pieces()
    before = b""  # the end of what has been sent, in case the blank line spans two pieces
    for piece in stamped(next(pieces, b""), result, pieces, spam_headers=True):
        if request.verb == "HEADERS" and (blank := re.search(rb"\n\r?\n", before + piece)):
            yield piece[: blank.end() - len(before)]
            return
        before = (before + piece[-2:])[-2:]
        yield piece
