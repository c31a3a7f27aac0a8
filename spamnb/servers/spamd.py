"""Answering spamd requests with a `Filter`."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from spamnb import log
from spamnb.engine.classifier import SPAM_POINTS, Result
from spamnb.engine.delivery import or_unsure, stamped
from spamnb.engine.inputs import Parsed
from spamnb.errors import MailboxError, SettingsError, SpamnbError, describe
from spamnb.filter import Filter
from spamnb.mail.verdicts import symbol
from spamnb.servers.client import Client, Spool
from spamnb.servers.primary import Primary
from spamnb.servers.scoring import LARGE_BYTES, Filters, gathered, recorder
from spamnb.servers.spamd_wire import (
    VERBS_WITHOUT_MESSAGE,
    Request,
    RequestError,
    error_reply,
    read_request,
    reply_head,
)
from spamnb.servers.tally import Tally, about, verdict_line

_LINGER_SECONDS = 1
_VERBS_THAT_ECHO = ("PROCESS", "HEADERS")


class _Answer(NamedTuple):
    chunks: Iterable[bytes]
    log: str | None = None
    afterwards: Callable[[], None] = lambda: None


class Spamd:
    def __init__(
        self, filters: Filters, tally: Tally, primary: Primary | None, *, allow_learning: bool
    ) -> None:
        self._tally, self._primary = tally, primary
        self._filters, self._allow_learning = filters, allow_learning

    async def attend(self, client: Client) -> None:
        with closing(Spool()) as body:
            try:
                request = await read_request(client, body)
                answer = await self._answer(request) if request else _Answer([])
            except RequestError as error:
                await self._refuse(client, error, _LINGER_SECONDS)
            except TimeoutError:
                await self._refuse(client, RequestError("EX_TEMPFAIL", "timed out"), 0)
            except Exception as error:
                await self._refuse(
                    client, RequestError("EX_IOERR", describe(error)), _LINGER_SECONDS
                )
            else:
                client.start_request()
                with suppress(OSError):  # the client has gone, and still has its message
                    await client.send(answer.chunks)
                if answer.log:
                    log.to_stderr(answer.log)
                await client.hang_up(0 if answer.log else _LINGER_SECONDS)
                answer.afterwards()

    async def turn_away(self, client: Client) -> None:
        await self._refuse(client, RequestError("EX_TEMPFAIL", "too many connections"), 0)

    async def _answer(self, request: Request) -> _Answer:
        if request.verb in VERBS_WITHOUT_MESSAGE:
            return _Answer([b"SPAMD/1.5 0 PONG\r\n"] if request.verb == "PING" else [])
        is_lesson = request.verb == "TELL"
        if is_lesson and not self._allow_learning:
            raise RequestError("EX_NOPERM", "learning is off; see --allow-learning")
        if is_lesson and self._primary:
            reply = await self._primary.reply_to(request)
            status = reply.partition(b"\r")[0].decode("latin-1")
            return _Answer([reply], f"TELL passed on to the primary: {status}")
        size = request.size(at_most=LARGE_BYTES + 1)
        return await self._filters.run(partial(self._work, request), size, writes=is_lesson)

    def _work(self, request: Request) -> _Answer:
        started, user = time.perf_counter(), request.headers.get("user")
        try:
            spamnb = self._filters.for_user(user)
        except SettingsError:
            raise RequestError("EX_NOUSER", "bad user name") from None
        size = request.size()
        mail = gathered(request.pieces())
        if request.verb == "TELL":
            done, lesson, outcome = _tell(spamnb, request, mail)
            if done:
                self._tally.lesson(lesson)
            return _Answer([reply_head(done)], f"TELL {about(mail, user, size)} {outcome}")
        result = or_unsure(lambda: spamnb.classify(mail))
        record = recorder(spamnb, mail, result, may_wait=request.verb in _VERBS_THAT_ECHO)
        self._tally.verdict(result, time.perf_counter() - started)
        line = f"{request.verb} {verdict_line(mail, user, size, result)}"
        return _Answer(_verdict_reply(request, result), line, record)

    async def _refuse(self, client: Client, error: RequestError, linger_seconds: float) -> None:
        self._tally.error()
        log.to_stderr(f"refused: {error}")
        with suppress(OSError):
            await client.send([error_reply(error)])
        await client.hang_up(linger_seconds)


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


def _processed(request: Request, result: Result) -> Iterator[bytes]:
    pieces = request.pieces()
    before = b""  # the end of what has been sent, in case the blank line spans two pieces
    for piece in stamped(next(pieces, b""), result, pieces, spam_headers=True):
        if request.verb == "HEADERS" and (blank := re.search(rb"\n\r?\n", before + piece)):
            yield piece[: blank.end() - len(before)]
            return
        before = (before + piece[-2:])[-2:]
        yield piece
