"""What mail programs record about a message: read, answered, deleted, filed as junk."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal, NamedTuple

from spamnb.mail.decoding import decode_header
from spamnb.mail.message import Message

_FLAG_HEADERS = ("status", "x-status", "x-mozilla-status", "x-gmail-labels")
_MOZILLA_READ, _MOZILLA_ANSWERED, _MOZILLA_EXPUNGED = 0x1, 0x2, 0x8
_APPLE_READ, _APPLE_DELETED, _APPLE_ANSWERED = 0x1, 0x2, 0x4
_APPLE_FLAGS = re.compile(rb"<key>flags</key>\s*+<integer>(\d{1,20})<")
_LABEL = re.compile(r'\s*+(?:"([^"]*+)"|([^,]++))')


# RFC 9051's keywords, and those of Thunderbird and Apple Mail.
_JUNK = {"$junk", "junk", "$phishing"}
_NOT_JUNK = {"$notjunk", "notjunk", "$nonjunk", "nonjunk"}

# Where spamnb has moved a message on a server, with the keyword that it leaves to say so.
Filed = Literal["junk", "unsure", "back"]
OWN_KEYWORDS: dict[Filed, str] = {
    "junk": "$SpamnbJunk",
    "unsure": "$SpamnbUnsure",
    "back": "$SpamnbBack",
}
_READ_STATES, _FILED_STATES = (None, False, True), (None, *OWN_KEYWORDS)


class Flags(NamedTuple):
    """What mail programs record about a message.

    `read` is None where the format doesn't say. `is_discarded` means that the mailbox itself labels
    the message junk, trash or draft.
    """

    read: bool | None = None
    answered: bool = False
    flagged: bool = False
    deleted: bool = False
    is_discarded: bool = False
    junk: bool = False
    not_junk: bool = False
    in_headers: bool = False
    filed_by_us: Filed | None = None

    @property
    def says_spam(self) -> bool | None:
        """Whether the keywords say spam, or None if they disagree or say nothing."""
        return None if self.junk == self.not_junk else self.junk

    @property
    def is_wanted(self) -> bool:
        return self.flagged or self.answered or self.not_junk

    def since(self, earlier: "Flags") -> "Flags":
        """These flags, with only the keywords that were gained since `earlier`."""
        return self._replace(
            junk=self.junk and not earlier.junk, not_junk=self.not_junk and not earlier.not_junk
        )

    def with_keywords(self, keywords: Iterable[str]) -> "Flags":
        names = {each.lower() for each in keywords}
        own = [where for where, name in OWN_KEYWORDS.items() if name.lower() in names]
        return self._replace(
            junk=bool(names & _JUNK),
            not_junk=bool(names & _NOT_JUNK),
            filed_by_us=own[-1] if own else None,
        )

    def packed(self) -> int:
        """The flags as the number that stores keep."""
        return _packed(self)

    @staticmethod
    @cache
    def unpacked(bits: int) -> "Flags":
        switches = (bool(bits >> place & 1) for place in range(2, 9))
        return Flags._make((_READ_STATES[bits & 3], *switches, _FILED_STATES[bits >> 9]))


@cache
def _packed(flags: Flags) -> int:
    read, *switches, filed = flags
    bits = sum(bool(is_on) << place for place, is_on in enumerate(switches, 2))
    return _READ_STATES.index(read) | bits | _FILED_STATES.index(filed) << 9


def header_flags(message: Message) -> Flags:
    """Flags that mutt, Dovecot, Thunderbird and Gmail Takeout keep in the message's headers."""
    headers = message.headers
    topmost = {
        name: headers[name].partition("\n")[0].strip() for name in _FLAG_HEADERS if name in headers
    }
    return _in_headers(topmost)._replace(in_headers=True)


def _in_headers(headers: dict[str, str]) -> Flags:
    if re.fullmatch("[0-9a-fA-F]{4}", mozilla := headers.get("x-mozilla-status", "")):
        bits = int(mozilla, 16)
        return _from_bits(bits, _MOZILLA_READ, _MOZILLA_ANSWERED, _MOZILLA_EXPUNGED)
    if "x-gmail-labels" in headers:
        return _gmail_flags(headers["x-gmail-labels"])
    marks = set(headers.get("x-status", "").lower())
    marks = marks if marks <= set("adft$ ") else set()
    read = "r" in headers["status"].lower() if "status" in headers else None
    return Flags(read, answered="a" in marks, deleted="d" in marks)


def maildir_keywords(folder: str) -> dict[str, str]:
    """The keyword for which each letter in a file's name stands, by Dovecot's list."""
    try:
        with open(os.path.join(folder, "dovecot-keywords"), encoding="latin-1") as file:
            listed = re.findall(r"(?m)^(1?\d|2[0-5]) (\S+)", file.read())
    except OSError:
        return {}
    return {chr(ord("a") + int(number)): keyword for number, keyword in listed}


def maildir_entry(name: str, keywords: Mapping[str, str]) -> tuple[str, Flags]:
    """The lasting part of a name such as cur/123:2,S, and its flags."""
    box, _, name = name.rpartition("/")
    # Where file systems forbid ":", sync tools write ";" or "!".
    for mark in (":2,", ";2,", "!2,"):
        key, found, marks = name.partition(mark)
        if found:
            flags = Flags("S" in marks, "R" in marks, "F" in marks, "T" in marks)
            if keywords and not marks.isupper():
                flags = flags.with_keywords(filter(None, map(keywords.get, marks)))
            return key, flags
    # Thunderbird keeps everything in cur/, with the flags in headers or nowhere.
    return name, Flags(read=False) if box == "new" else Flags()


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
