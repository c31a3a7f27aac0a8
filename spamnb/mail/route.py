"""Telling the headers that the receiving side wrote from those that came with the message."""

import re

from spamnb import limits
from spamnb.mail.message import BLANK_LINE

_RECEIVED = re.compile(rb"\nreceived[ \t]*+:(.*+(?:\n[ \t].*+)*)")
# The sender chooses its HELO name, so only what the receiver adds is looked at: the protocol after
# "by", and the address in the first comment.
_LOCAL_PROTOCOL = re.compile(rb"\swith\s++(?:lmtp|imap|pop|local|spamassassin)")
_LOOPBACK = re.compile(rb"[^(]*+\((?:[\w.-]++\s++)?\[(?:127\.[\d.]++|(?:ipv6:)?::1)\]")


def header_block(data: bytes) -> bytes:
    """The header lines in lower case, each after a newline."""
    blank = BLANK_LINE.search(data, 0, limits.HEADER_BYTES)
    return b"\n" + data[: blank.start() if blank else limits.HEADER_BYTES].lower()


def first_outside_hop(block: bytes) -> int:
    """Where in a `header_block` the sender's reach ends: it can write nothing above this."""
    for hop in _RECEIVED.finditer(block):
        if not is_local(b" ".join(hop[1][: limits.HEADER_VALUE_CHARS].split())):
            return hop.start()
    return len(block)


def is_local(hop: bytes) -> bool:
    if not hop.startswith(b"from "):
        return True
    _, by, receiver = hop.partition(b" for ")[0].rpartition(b" by ")
    return bool((by and _LOCAL_PROTOCOL.search(receiver)) or _LOOPBACK.match(hop))
