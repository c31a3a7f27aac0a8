"""What makes two copies the same message."""

import re
from hashlib import sha256

from spamnb import limits
from spamnb.mail.message import Message

DIGEST_BYTES = 16

# Written by the sender. Delivery and mail clients add other headers freely.
_IDENTIFYING = ("message-id", "date", "from", "reply-to", "to", "cc", "subject", "content-type")
# Little enough that an LF and a CRLF copy both hold it within the bytes that are read.
_BODY_BYTES = limits.MESSAGE_BYTES // 2 - limits.HEADER_BYTES
_QUOTED_FROM = re.compile(rb"\n>++From ")


def digest(message: Message) -> bytes:
    """A digest that survives delivery, refolding, line-ending changes and mbox quoting.

    Stores key their ledgers on it, so changing it needs a migration.
    """
    headers, data, start, end = message
    body = b"\n" + data[start:end].replace(b"\r", b"")
    if b">From " in body:
        body = _QUOTED_FROM.sub(b"\nFrom ", body)
    fields = "\0".join([headers.get(name, "") for name in _IDENTIFYING])
    hasher = sha256("".join(fields.split()).encode() + b"\0")
    hasher.update(body.strip()[:_BODY_BYTES])
    return hasher.digest()[:DIGEST_BYTES]
