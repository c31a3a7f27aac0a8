"""Reading spamd requests and writing replies, within the server's limits."""

import re
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple

from spamnb.mail.stream import CHUNK_BYTES, Read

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
_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL")
_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d)\.(\d{1,3})\s*")


class RequestError(Exception):
    """Becomes the reply's status line, so its text must never come from the request."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Request(NamedTuple):
    verb: str
    version: tuple[int, int]
    headers: dict[str, str]


def read_request(read: Read, message: IO[bytes]) -> Request | None:
    """Read one request, writing its message to `message`. None if the client sent nothing."""
    lines = _Lines(read)
    if not (first := lines.next()) and not lines.seen:
        return None
    found = _REQUEST_LINE.fullmatch(first or "")
    if not found or found[1] not in _VERBS + VERBS_WITHOUT_MESSAGE:
        raise RequestError("EX_PROTOCOL", "bad request line")
    request = Request(found[1], (int(found[2]), int(found[3])), {})
    if request.verb in VERBS_WITHOUT_MESSAGE:
        return request
    while line := lines.next():
        name, colon, value = line.partition(":")
        if not colon:
            raise RequestError("EX_PROTOCOL", "bad header line")
        request.headers[name.strip().lower()] = value.strip()
    if line is None:
        raise RequestError("EX_PROTOCOL", "request ended within its headers")
    chunks = _body(read, lines.rest, _content_length(request.headers))
    if compression := request.headers.get("compress"):
        if compression.lower() != "zlib":
            raise RequestError("EX_PROTOCOL", "unknown compression")
        chunks = _inflated(chunks)
    message.writelines(_within_limit(chunks))
    return request


def reply_head(headers: Mapping[str, object]) -> bytes:
    lines = ["SPAMD/1.1 0 EX_OK", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def error_reply(error: RequestError) -> bytes:
    return f"SPAMD/1.1 {STATUS[error.status]} {error.status} {error}\r\n".encode()


class _Lines:
    def __init__(self, read: Read) -> None:
        self._read = read
        self.rest = b""
        self.seen = 0

    def next(self) -> str | None:
        """The next line without its ending, or None at the end of input."""
        while b"\n" not in self.rest and self.seen + len(self.rest) <= MAX_HEADER_BYTES:
            if not (chunk := self._read(MAX_HEADER_BYTES)):
                self.seen += len(self.rest)
                return None
            self.rest += chunk
        line, _, self.rest = self.rest.partition(b"\n")
        self.seen += len(line) + 1
        if self.seen > MAX_HEADER_BYTES:
            raise RequestError("EX_PROTOCOL", f"request headers over {MAX_HEADER_BYTES} bytes")
        return line.removesuffix(b"\r").decode("utf-8", "replace")


def _content_length(headers: Mapping[str, str]) -> int | None:
    if (text := headers.get("content-length")) is None:
        return None
    if not re.fullmatch("[0-9]{1,30}", text):
        raise RequestError("EX_PROTOCOL", "bad Content-length")
    return _checked_size(int(text))


def _body(read: Read, first: bytes, length: int | None) -> Iterator[bytes]:
    """`length` bytes, or without one, all until the client shuts down its side."""
    received = len(first := first[:length])
    yield first
    while length is None or received < length:
        chunk = read(CHUNK_BYTES if length is None else min(CHUNK_BYTES, length - received))
        if not chunk and length is None:
            return
        if not chunk:
            raise RequestError("EX_PROTOCOL", "message shorter than its Content-length")
        received = _checked_size(received + len(chunk))
        yield chunk


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    try:
        for chunk in chunks:
            while not inflater.eof and (data := inflater.decompress(chunk, CHUNK_BYTES)):
                yield data
                chunk = inflater.unconsumed_tail
    except zlib.error:
        raise RequestError("EX_PROTOCOL", "bad zlib data") from None
    if not inflater.eof:
        raise RequestError("EX_PROTOCOL", "zlib data cut short")


def _within_limit(chunks: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size = _checked_size(size + len(chunk))
        yield chunk


def _checked_size(size: int) -> int:
    if size > MAX_MESSAGE_BYTES:
        raise RequestError("EX_DATAERR", f"message over {MAX_MESSAGE_BYTES} bytes")
    return size
