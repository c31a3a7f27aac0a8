"""Answering spamd requests with a `Filter`."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import lru_cache, partial
from itertools import chain
from typing import IO, NamedTuple

from spamnb import limits
from spamnb.engine.classifier import SPAM_POINTS, Result
from spamnb.engine.delivery import or_unsure, stamped
from spamnb.errors import MailboxError, SettingsError, SpamnbError, describe, printable
from spamnb.filter import Filter
from spamnb.mail.stream import CHUNK_BYTES
from spamnb.mail.verdicts import symbol
from spamnb.servers.spamd_wire import VERBS_WITHOUT_MESSAGE, Request, RequestError, reply_head

# Larger messages wait on disk, and only a few at a time are read back to be scored.
LARGE_BYTES = 1 << 20
_LARGE_AT_ONCE = 2
_WARM_USERS = 32


class Answer(NamedTuple):
    chunks: Iterable[bytes]
    log: str | None = None


class Spamd:
    def __init__(self, spamnb: Filter, *, per_user: bool, allow_learning: bool) -> None:
        self._shared, self._per_user, self._allow_learning = spamnb, per_user, allow_learning
        self._for_user = lru_cache(_WARM_USERS)(spamnb.for_user)
        # Learning may wait for a writer, so it must not take a turn from scoring.
        self._large_lessons = threading.Semaphore(1)
        self._large_scorings = threading.Semaphore(_LARGE_AT_ONCE)

    def answer(self, request: Request, message: IO[bytes]) -> Answer:
        """`message` is positioned at its end, and must stay open while the answer is sent."""
        if request.verb in VERBS_WITHOUT_MESSAGE:
            return Answer([b"SPAMD/1.5 0 PONG\r\n"] if request.verb == "PING" else [])
        spamnb, size = self._filter_for(request), message.tell()
        about = (
            f"{request.verb} user={printable(request.headers.get('user', '-'))[:64]} size={size}"
        )
        turns = self._large_lessons if request.verb == "TELL" else self._large_scorings
        with turns if size > LARGE_BYTES else nullcontext():
            message.seek(0)
            data = message.read(min(size, limits.MESSAGE_BYTES))
            if request.verb == "TELL":
                done, outcome = self._tell(spamnb, request, data)
                return Answer([reply_head(done)], f"{about} {outcome}")
            result = or_unsure(lambda: spamnb.classify(data))
        reason = f" reason={result.reason}" if result.reason else ""
        log = f"{about} verdict={result.verdict} score={result.points:.1f}{reason}"
        return Answer(_verdict_reply(request, result, message), log)

    def _filter_for(self, request: Request) -> Filter:
        if not self._per_user or not (user := request.headers.get("user")):
            return self._shared
        try:
            return self._for_user(user)
        except SettingsError:
            raise RequestError("EX_NOUSER", "bad user name") from None

    def _tell(self, spamnb: Filter, request: Request, data: bytes) -> tuple[dict[str, str], str]:
        """The reply's headers, and the outcome for the log."""
        if not self._allow_learning:
            raise RequestError("EX_NOPERM", "learning is off; see --allow-learning")
        learn, forget = ("local" in request.headers.get(name, "") for name in ("set", "remove"))
        label = request.headers.get("message-class", "").lower()
        if (learn and forget) or (learn and label not in ("spam", "ham")):
            raise RequestError("EX_PROTOCOL", "TELL needs Set with a Message-class, or Remove")
        try:
            if learn:
                outcome = spamnb.learn(data, label)
                return ({} if outcome == "known" else {"DidSet": "local"}), f"{label}={outcome}"
            if forget and spamnb.forget(data):
                return {"DidRemove": "local"}, "forgotten"
        except MailboxError as error:
            raise RequestError("EX_DATAERR", str(error)) from error
        except SpamnbError as error:
            raise RequestError("EX_IOERR", ascii(describe(error))) from error
        return {}, "unchanged"


def _verdict_reply(request: Request, result: Result, message: IO[bytes]) -> Iterable[bytes]:
    # Exim wants this header straight after the status line.
    headers = {"Spam": f"{result.verdict == 'spam'} ; {result.points:.1f} / {SPAM_POINTS}"}
    if request.verb in ("PROCESS", "HEADERS"):
        body = partial(_processed, message, result, request.verb == "HEADERS")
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


def _processed(message: IO[bytes], result: Result, headers_only: bool) -> Iterator[bytes]:
    message.seek(0)
    head, rest = message.read(LARGE_BYTES), iter(partial(message.read, CHUNK_BYTES), b"")
    before = b""  # the end of what has been sent, in case the blank line spans two pieces
    for piece in stamped(head, result, rest, spam_headers=True):
        if headers_only and (blank := re.search(rb"\n\r?\n", before + piece)):
            yield piece[: blank.end() - len(before)]
            return
        before = (before + piece[-2:])[-2:]
        yield piece
