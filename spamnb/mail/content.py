"""Recognising input that is not a readable message, so that it is never learnt as one."""

import re
from typing import NamedTuple


class Refusal(NamedTuple):
    """What `is_mailbox` holds mail, and so is no stray file to pass over."""

    reason: str
    is_mailbox: bool = False


EMPTY = Refusal("empty")
TABLE = Refusal("a table, not mail; give it with --table")
_BINARY = Refusal("binary data, not mail")
_SNIFFED_BYTES = 1024
_EXPORT = "export the mail as mbox or .eml"
_MAILBOXES = {
    rb"CRYPTED\x03\x07": "encrypted by Dovecot; decrypt a copy with `doveadm backup`",
    rb"-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED)|age-encryption\.org/": "encrypted; decrypt it",
    rb"!BDN": f"an Outlook PST file; {_EXPORT}",
    rb"[12] M[0-9a-f]+ C[0-9a-f]+\n": (
        "Dovecot's dbox format; make a Maildir with `doveadm backup -u USER maildir:PATH`"
    ),
    rb"\x01\x01\x01\x01\r?\n": f"an MMDF mailbox; {_EXPORT}",
    rb"BABYL OPTIONS:|\*mbx\*\r\n": f"a Babyl or mbx mailbox; {_EXPORT}",
}
_DOCUMENTS = {
    rb"\xd0\xcf\x11\xe0": f"an Outlook .msg or Office file; {_EXPORT}",
    rb"PK\x03\x04": "a zip archive; unpack it first",
    rb"%PDF-|\{\\rtf": "a document, not mail",
}
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:[\w-]{2,80}+:[ -~\t]|From |\xff\xfe|\xfe\xff)")
# Escape and the shifts belong to ISO 2022 text.
_CONTROLS = bytes({*range(32)} - {*b"\t\n\v\f\r\x0e\x0f\x1b"})
_LABEL = rb'"?(?:spam|ham|true|false|[01])"?'
_TABLE_ROW = rb'^%b[,;\t]|[,;\t]%b(?:[,;\t]|$)|^\{".*\}$' % (_LABEL, _LABEL)


def refusal(data: bytes) -> Refusal | None:
    """Why this can't be taken as a message, if it can't."""
    if not data or data.isspace():
        return EMPTY
    head = data[:_SNIFFED_BYTES]
    if _HEADER.match(head):
        return None
    for magic, reason in (_MAILBOXES | _DOCUMENTS).items():
        if re.match(magic, head):
            return Refusal(reason, is_mailbox=magic in _MAILBOXES)
    lines = head.lower().splitlines()
    if (
        2 * (rows := sum(bool(re.search(_TABLE_ROW, line)) for line in lines)) > len(lines)
        and rows > 1
    ):
        return TABLE
    # A tenth of compressed or encrypted bytes are controls, and text has next to none.
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return _BINARY if b"\0" in head or controls > 1 + len(head) // 50 else None
