"""Reading spamd requests and writing replies, within the server's limits."""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from spamnb.engine.classifier import Result, Rule
from spamnb.errors import without_paths
from spamnb.servers.client import PIECE_BYTES, Client, Spool
from spamnb.servers.parcel import Parcel, Verdicts

MAX_MESSAGE_BYTES = 64 << 20
MAX_HEADER_BYTES = 16 << 10

# Statuses from sysexits.h.
STATUS = {
    "EX_OK": 0,
    "EX_DATAERR": 65,
    "EX_NOUSER": 67,
    "EX_IOERR": 74,
    "EX_TEMPFAIL": 75,
    "EX_PROTOCOL": 76,
    "EX_NOPERM": 77,
}
VERBS_WITHOUT_MESSAGE = ("PING", "SKIP")
# spamnb's own, from a follower to the primary. The recipients come before the message.
_OWN_VERBS, _OWN_HEADERS = ("VERDICTS", "SENT"), ("sender", "recipients-length")
_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL", *_OWN_VERBS)
_HEADERS = ("content-length", "compress", "user", "set", "remove", "message-class", *_OWN_HEADERS)
MAX_RECIPIENT_BYTES = 256 << 10
_RULES = frozenset(rule.value for rule in Rule)
_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d)\.(\d{1,3})\s*")


class RequestError(Exception):
    """A refusal. Its text becomes the reply's status line, so must never come from the request."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Request(NamedTuple):
    """A spamd request. `body` is kept as sent, so compressed data never fills memory or disk."""

    verb: str
    version: tuple[int, int]
    headers: dict[str, str]
    body: Spool

    def pieces(self) -> Iterator[bytes]:
        return _inflated(self.body.pieces()) if "compress" in self.headers else self.body.pieces()

    def size(self, at_most: int = MAX_MESSAGE_BYTES + 1) -> int:
        """The message's size, counted no further than `at_most`."""
        if "compress" not in self.headers:
            return self.body.size
        size = 0
        for piece in self.pieces():
            if _checked_size(size := size + len(piece)) >= at_most:
                break
        return size

    def parcel(self) -> Parcel:
        if self.verb not in _OWN_VERBS:
            return Parcel(self.pieces, self.size())
        cut = _length(self.headers, "recipients-length") or 0
        if cut > min(self.body.size, MAX_RECIPIENT_BYTES):
            raise RequestError("EX_PROTOCOL", "bad Recipients-length")
        message, recipients = partial(self.body.pieces, cut), partial(self.body.pieces, 0, cut)
        user, sender = (self.headers.get(name, "") for name in ("user", "sender"))
        return Parcel(message, self.body.size - cut, user, recipients, cut, sender)


async def read_request(client: Client, body: Spool) -> Request | None:
    """Read one request, writing its message to `body`. None if the client sent nothing."""
    lines = _Lines(client)
    if not (first := await lines.next()) and not lines.seen:
        return None
    found = _REQUEST_LINE.fullmatch(first or "")
    if not found or found[1] not in _VERBS + VERBS_WITHOUT_MESSAGE:
        raise RequestError("EX_PROTOCOL", "bad request line")
    request = Request(found[1], (int(found[2]), int(found[3])), {}, body)
    if request.verb in VERBS_WITHOUT_MESSAGE:
        return request
    while line := await lines.next():
        name, colon, value = line.partition(":")
        if not colon:
            raise RequestError("EX_PROTOCOL", "bad header line")
        if (name := name.strip().lower()) in _HEADERS and (value := value.strip(" \t")):
            request.headers[name] = value
    if line is None:
        raise RequestError("EX_PROTOCOL", "request ended within its headers")
    if request.headers.get("compress", "zlib").lower() != "zlib":
        raise RequestError("EX_PROTOCOL", "unknown compression")
    # Without a length, the message ends when the client shuts down its side.
    length = _length(request.headers, "content-length")
    body.write(lines.rest[:length])
    del lines
    while length is None or body.size < length:
        if not (piece := await client.receive()):
            if length is None:
                break
            raise RequestError("EX_PROTOCOL", "message shorter than its Content-length")
        body.write(piece if length is None else piece[: length - body.size])
        del piece  # or each stalled client would hold one
        _checked_size(body.size)
    return request


def reply_head(headers: Mapping[str, object]) -> bytes:
    lines = ["SPAMD/1.1 0 EX_OK", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def verdicts_reply(verdicts: Verdicts) -> bytes:
    return reply_head({}) + json.dumps([verdicts.results, verdicts.is_everyone]).encode()


def verdicts_from(reply: bytes) -> Verdicts | None:
    """The verdicts in a reply, or None for any other reply."""
    try:
        found, is_everyone = json.loads(reply.partition(b"\r\n\r\n")[2])
        results = {name: Result(*fields) for name, fields in found.items()}
    except (ValueError, TypeError, AttributeError):
        return None
    for name, result in results.items():
        if result.reason in _RULES:  # JSON has made plain text of it
            results[name] = result._replace(reason=Rule(result.reason))
    return Verdicts(results, is_everyone) if results else None


def error_reply(error: RequestError) -> bytes:
    line = f"SPAMD/1.1 {STATUS[error.status]} {error.status} {without_paths(str(error))}\r\n"
    return line.encode("ascii", "replace")


class _Lines:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.rest = b""
        self.seen = 0

    async def next(self) -> str | None:
        """The next line without its ending, or None at the end of input."""
        while b"\n" not in self.rest and self.seen + len(self.rest) <= MAX_HEADER_BYTES:
            if not (chunk := await self._client.receive(PIECE_BYTES)):
                self.seen += len(self.rest)
                return None
            self.rest += chunk
        line, _, self.rest = self.rest.partition(b"\n")
        self.seen += len(line) + 1
        if self.seen > MAX_HEADER_BYTES:
            raise RequestError("EX_PROTOCOL", f"request headers over {MAX_HEADER_BYTES} bytes")
        return line.removesuffix(b"\r").decode("utf-8", "surrogateescape")


def _length(headers: Mapping[str, str], name: str) -> int | None:
    if (text := headers.get(name)) is None:
        return None
    if not re.fullmatch("[0-9]{1,30}", text):
        raise RequestError("EX_PROTOCOL", f"bad {name.capitalize()}")
    return _checked_size(int(text))


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    try:
        for chunk in chunks:
            while not inflater.eof and (data := inflater.decompress(chunk, PIECE_BYTES)):
                yield data
                chunk = inflater.unconsumed_tail
    except zlib.error:
        raise RequestError("EX_PROTOCOL", "bad zlib data") from None
    if not inflater.eof:
        raise RequestError("EX_PROTOCOL", "zlib data cut short")


def _checked_size(size: int) -> int:
    if size > MAX_MESSAGE_BYTES:
        raise RequestError("EX_DATAERR", f"message over {MAX_MESSAGE_BYTES} bytes")
    return size
