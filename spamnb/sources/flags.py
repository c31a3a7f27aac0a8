"""What mail clients record about a message: read, deleted, filed as junk."""

import re
from typing import NamedTuple

from spamnb import limits
from spamnb.mail.message import BLANK_LINE

_FLAG_HEADER = re.compile(
    rb"\n(status|x-status|x-mozilla-status|x-gmail-labels|x-spamnb|x-bogosity|x-spam-status):"
    rb"(.*+(?:\n[ \t].*+)*)"
)
_MOZILLA_READ, _MOZILLA_EXPUNGED = 0x1, 0x8
_APPLE_READ, _APPLE_DELETED = 0x1, 0x2
_APPLE_FLAGS = re.compile(rb"<key>flags</key>\s*+<integer>(\d{1,20})<")


class Flags(NamedTuple):
    """`read` is None where the format doesn't say."""

    read: bool | None = None
    deleted: bool = False
    gmail_labels: tuple[str, ...] = ()


def mbox_flags(data: bytes) -> Flags:
    """Flags that mutt, Dovecot, Thunderbird and Gmail Takeout keep in an mbox's headers."""
    fields = _flag_headers(data)
    if re.fullmatch("[0-9a-f]{4}", mozilla := fields.get("x-mozilla-status", "")):
        bits = int(mozilla, 16)
        return Flags(bool(bits & _MOZILLA_READ), bool(bits & _MOZILLA_EXPUNGED))
    if "x-gmail-labels" in fields:
        labels = tuple(label.strip() for label in fields["x-gmail-labels"].split(","))
        return Flags("unread" not in labels, gmail_labels=labels)
    marks = fields.get("x-status", "")
    deleted = "d" in marks and set(marks) <= set("adft$ ")
    return Flags("r" in fields["status"] if "status" in fields else None, deleted)


def maildir_flags(name: str) -> Flags:
    marks = split_maildir_name(name)[1]
    return Flags("S" in marks, "T" in marks)


def split_maildir_name(name: str) -> tuple[str, str]:
    """The lasting part of a Maildir file's name, and its flags."""
    # Where file systems forbid ":", sync tools write ";" or "!".
    for mark in (":2,", ";2,", "!2,"):
        key, found, marks = name.partition(mark)
        if found:
            return key, marks
    return name, ""


def apple_flags(property_list: bytes) -> Flags:
    found = _APPLE_FLAGS.search(property_list)
    if not found:
        return Flags()
    return Flags(bool(int(found[1]) & _APPLE_READ), bool(int(found[1]) & _APPLE_DELETED))


def marked_spam(data: bytes) -> bool:
    """Whether spamnb called this message spam when it was delivered."""
    fields = _flag_headers(data)
    if verdict := fields.get("x-spamnb", fields.get("x-bogosity")):
        return verdict.startswith("spam")
    return "spamnb_spam" in fields.get("x-spam-status", "")  # all that a milter passes on


def _flag_headers(data: bytes) -> dict[str, str]:
    blank = BLANK_LINE.search(data, 0, limits.HEADER_BYTES)
    block = b"\n" + data[: blank.start() if blank else limits.HEADER_BYTES].lower()
    found = reversed(_FLAG_HEADER.findall(block))
    return {name.decode(): value.decode("latin-1").strip() for name, value in found}
