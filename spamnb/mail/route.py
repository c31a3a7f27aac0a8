"""Telling the headers that the receiving side wrote from those that came with the message."""

import re
from collections.abc import Sequence

from spamnb import limits
from spamnb.mail.message import Field

# The sender chooses its HELO name, so only what the receiver adds is looked at: the protocol after
# "by", and the address in the first comment.
_LOCAL_PROTOCOL = re.compile(r"\swith\s++(?:lmtp|imap|pop|local|spamassassin)")
_LOOPBACK = re.compile(r"[^(]*+\((?:[\w.-]++\s++)?\[(?:127\.[\d.]++|(?:ipv6:)?::1)\]")


def receivers_fields(fields: Sequence[Field]) -> Sequence[Field]:
    """Those above the topmost hop from another host. The sender can write nothing there."""
    for position, (name, value) in enumerate(fields):
        if name == "received" and not is_local(hop_of(value)):
            return fields[:position]
    return fields


def hop_of(received: str) -> str:
    """In lower case, with single spaces."""
    return " ".join(received[: limits.HEADER_VALUE_CHARS].lower().split())


def is_local(hop: str) -> bool:
    if not hop.startswith("from "):
        return True
    _, by, receiver = hop.partition(" for ")[0].rpartition(" by ")
    return bool((by and _LOCAL_PROTOCOL.search(receiver)) or _LOOPBACK.match(hop))
