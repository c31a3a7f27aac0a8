"""The people named in address headers."""

import re
from collections.abc import Sequence
from functools import lru_cache

from spamnb import limits
from spamnb.mail.decoding import decode_header

# Quoted strings and comments come first, so that an address inside one is passed over.
_PIECE = re.compile(
    r'"[^"\\]*+(?:\\.[^"\\]*+)*"|\([^()]*+\)|<\s*+([^<>\s]*+)\s*+>|([^\s<>(),;:"]++)|([,;\n])'
)
_ADDRESS = re.compile(r"[^\s@]++@[\w.-]++")


@lru_cache(maxsize=16)  # several features ask about one header
def mailboxes(header: str) -> Sequence[tuple[str, str]]:
    """Each display name, and its address in lower case.

    email.utils takes 10 ms to import, and gives nothing for the malformed headers that are common.
    """
    found = []
    start, bracketed, bare = 0, "", ""
    header = header[: limits.ROUTE_CHARS] + ","
    for piece in _PIECE.finditer(header):
        if piece[3]:
            if address := _ADDRESS.fullmatch(bracketed or bare):
                name = header[start : piece.start()].replace(
                    f"<{address[0]}>" if bracketed else bare, ""
                )
                found.append((decode_header(name).strip(' "()'), address[0].lower()))
                start = piece.end()
            bracketed = bare = ""
        elif piece[1]:
            bracketed = piece[1]
        elif piece[2] and "@" in piece[2]:
            bare = piece[2]
    return found


def first_mailbox(header: str) -> tuple[str, str]:
    return next(iter(mailboxes(header[: limits.HEADER_VALUE_CHARS])), ("", ""))
