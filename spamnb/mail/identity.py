"""What makes two copies the same message."""

import re
from collections.abc import Iterator
from hashlib import sha256

from spamnb import limits
from spamnb.mail.message import Message

DIGEST_BYTES = 16

# Written by the sender. Delivery and mail clients add other headers freely.
_IDENTIFYING = ("message-id", "date", "from", "reply-to", "to", "cc", "subject", "content-type")
# Little enough that an LF and a CRLF copy both hold it within the bytes that are read.
_BODY_BYTES = limits.MESSAGE_BYTES // 2 - limits.HEADER_BYTES
_PIECE_BYTES = 1 << 20
_QUOTED_FROM = re.compile(rb"\n>++From ")


def digest(message: Message) -> bytes:
    """A digest that survives delivery, refolding, line-ending changes and mbox quoting.

    Stores key their ledgers on it, so changing it needs a migration.
    """
    fields = "\0".join([message.headers.get(name, "") for name in _IDENTIFYING])
    hasher = sha256("".join(fields.split()).encode() + b"\0")
    result, room = hasher.digest(), _BODY_BYTES
    for piece in _pieces(message.data, message.start, message.end):
        if room == _BODY_BYTES:
            piece = piece.lstrip()
        # White space counts only once something has followed it.
        if text := piece.rstrip():
            hasher.update(text[:room])
            result = hasher.digest()
        hasher.update(piece[len(text) : room])
        room = max(0, room - len(piece))
    return result[:DIGEST_BYTES]


def text_digest(text: str) -> bytes:
    """Of plain text, whatever its spacing. No mail has the same."""
    from unicodedata import normalize

    words = " ".join(normalize("NFC", text[: limits.PLAIN_TEXT_BYTES]).split())
    return sha256(b"\xff" + words.encode("utf-8", "surrogatepass")).digest()[:DIGEST_BYTES]


def _pieces(data: bytes, start: int, end: int) -> Iterator[bytes]:
    """The body without CRs or mbox quoting, a little at a time: it may be very large."""
    before = b"\n"
    while start < end:
        cut = min(end, start + _PIECE_BYTES)
        if cut < end and (line_end := data.rfind(b"\n", start + 1, cut)) > 0:
            cut = line_end
        piece = before + data[start:cut].replace(b"\r", b"")
        yield _QUOTED_FROM.sub(b"\nFrom ", piece) if b">From " in piece else piece
        start, before = cut, b""
