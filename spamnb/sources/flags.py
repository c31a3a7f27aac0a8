"""What mail programs record about a message: read, answered, deleted, filed as junk."""

import re
from typing import NamedTuple

from spamnb.mail.decoding import decode_header
from spamnb.mail.route import header_block

_FLAG_HEADER = re.compile(
    rb"\n(status|x-status|x-mozilla-status|x-gmail-labels):(.*+(?:\n[ \t].*+)*)"
)
_MOZILLA_READ, _MOZILLA_ANSWERED, _MOZILLA_EXPUNGED = 0x1, 0x2, 0x8
_APPLE_READ, _APPLE_DELETED, _APPLE_ANSWERED = 0x1, 0x2, 0x4
_APPLE_FLAGS = re.compile(rb"<key>flags</key>\s*+<integer>(\d{1,20})<")
_LABEL = re.compile(r'\s*+(?:"([^"]*+)"|([^,]++))')


class Flags(NamedTuple):
    """`read` is None where the format doesn't say. No mail program has listed mail that `is_new`.

    `is_discarded` means that the mailbox itself labels the message junk, trash or draft.
    """

    read: bool | None = None
    answered: bool = False
    is_new: bool = False
    deleted: bool = False
    is_discarded: bool = False

    def packed(self) -> int:
        read, answered, is_new, deleted, is_discarded = self
        state = 0 if read is None else 1 + read
        return state | answered << 2 | is_new << 3 | deleted << 4 | is_discarded << 5

    @staticmethod
    def unpacked(bits: int) -> "Flags":
        return Flags((None, False, True)[bits & 3], *(bool(bits >> n & 1) for n in range(2, 6)))


def header_flags(data: bytes) -> Flags:
    """Flags that mutt, Dovecot, Thunderbird and Gmail Takeout keep in the message's headers."""
    # Encoded words are case-sensitive, so values are cut from the message itself.
    found = reversed(list(_FLAG_HEADER.finditer(header_block(data))))
    fields = {it[1]: data[it.start(2) - 1 : it.end(2) - 1].strip() for it in found}
    if re.fullmatch(rb"[0-9a-fA-F]{4}", mozilla := fields.get(b"x-mozilla-status", b"")):
        bits = int(mozilla, 16)
        return _from_bits(bits, _MOZILLA_READ, _MOZILLA_ANSWERED, _MOZILLA_EXPUNGED)
    if b"x-gmail-labels" in fields:
        return _gmail_flags(fields[b"x-gmail-labels"].decode("utf-8", "replace"))
    marks = set(fields.get(b"x-status", b"").decode("latin-1").lower())
    marks = marks if marks <= set("adft$ ") else set()
    read = b"r" in fields[b"status"].lower() if b"status" in fields else None
    return Flags(read, answered="a" in marks, deleted="d" in marks)


def maildir_entry(name: str) -> tuple[str, Flags]:
    """The lasting part of a name such as cur/123:2,S, and its flags."""
    box, _, name = name.rpartition("/")
    # Where file systems forbid ":", sync tools write ";" or "!".
    for mark in (":2,", ";2,", "!2,"):
        key, found, marks = name.partition(mark)
        if found:
            return key, Flags("S" in marks, "R" in marks, box == "new" and not marks, "T" in marks)
    # Thunderbird keeps everything in cur/, with the flags in headers or nowhere.
    return name, Flags(False, is_new=True) if box == "new" else Flags()


def apple_flags(property_list: bytes) -> Flags:
    found = _APPLE_FLAGS.search(property_list)
    if not found:
        return Flags()
    return _from_bits(int(found[1]), _APPLE_READ, _APPLE_ANSWERED, _APPLE_DELETED)


def _from_bits(bits: int, read: int, answered: int, deleted: int) -> Flags:
    return Flags(bool(bits & read), bool(bits & answered), deleted=bool(bits & deleted))


def _gmail_flags(header: str) -> Flags:
    from spamnb.sources.roles import fits_label, means_unread, role_of_name

    labels = [quoted or bare for quoted, bare in _LABEL.findall(decode_header(header))]
    return Flags(
        read=not any(map(means_unread, labels)),
        is_discarded=not all(fits_label(role_of_name(label), is_spam=False) for label in labels),
    )
