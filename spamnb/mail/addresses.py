"""The people named in address headers."""

import re
from collections.abc import Sequence

from spamnb import limits
from spamnb.mail.decoding import decode_header
from spamnb.memo import remembered

# Quoted strings and comments come first, so that an address inside one is passed over.
_PIECE = re.compile(
    r'"[^"\\]*+(?:\\.[^"\\]*+)*"|\([^()]*+\)|<\s*+([^<>\s]*+)\s*+>|([^\s<>(),;:"]++)|([,;\n])'
)
_ADDRESS = re.compile(r"[^\s@]++@[\w.-]++")


def _mailboxes(header: str) -> Sequence[tuple[str, str]]:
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


# Several features ask about one header.
mailboxes = remembered(_mailboxes, 0.5, lambda header, _: 50 * len(header))


def sole_address(header: str) -> str:
    """The one address in a header, or nothing if mail programs could disagree on who it is."""
    found = mailboxes(header)
    address = found[0][1] if len(found) == 1 and found[0][1].isprintable() else ""
    _, bracket, last = header.rpartition("<")
    if bracket and last.partition(">")[0].strip().lower() != address:
        return ""
    is_plain = header.count("@") == 1 and not address.endswith(".") and ")." not in header
    return address if is_plain or every_address(header) == [address] else ""


def every_address(header: str) -> list[str]:
    """All that any mail program might take for an address, however irregularly it is written."""
    if len(header) > limits.ROUTE_CHARS:  # the address follows the name
        header = f"{header[: limits.ROUTE_CHARS]},{header[-limits.HEADER_VALUE_CHARS :]}"
    text = (header if "@" in header else decode_header(header)).lower()
    text = re.sub(r"\\.|(?<=\w)\([^()]*+\)(?=[.@])", "", text)
    text = re.sub(r'"([^"]*+)"(?=\s*+@)', lambda quoted: re.sub(r"[^\w.+-]", "", quoted[1]), text)
    # With no address outside them, mail programs show the one in quotation marks or a comment.
    return _written_in(re.sub(r'"[^"]*+"|\([^()]*+\)', " ", text)) or _written_in(text)


def _written_in(text: str) -> list[str]:
    text = "@".join(map(str.strip, text.split("@")))
    found = []
    for mailbox in re.split("[,;\n]", text):
        # What stands beside an address in brackets is a display name.
        bracketed = re.findall(r"<([^<>@]*+@[^<>]*+)", mailbox)
        for word in re.split(r'[\s<>:"()\[\]]', " ".join(bracketed) or mailbox):
            name, at, rest = word.lstrip("'").rpartition("@")
            if at and (domain := re.match(r"[\w.-]++", rest)):
                found.append(f"{name}@{domain[0].strip('.')}")
    return found


def first_mailbox(header: str) -> tuple[str, str]:
    return next(iter(mailboxes(header[: limits.HEADER_VALUE_CHARS])), ("", ""))
