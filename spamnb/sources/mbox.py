"""Streaming the messages of an mbox, whichever program wrote it."""

import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import NamedTuple

from spamnb import limits
from spamnb.mail.message import BLANK_LINE
from spamnb.mail.stream import Read

_CHUNK_BYTES = 1 << 20
# Longer than anything the separator pattern can match.
_OVERLAP_BYTES = 4096
_DATE = (
    rb"([A-Z][a-z]{2}) +(\d\d?) +(\d\d?):(\d\d)(?::(\d\d))? +(?:([+-]\d{4}|[A-Z]{1,5}) +)*(\d{4})"
)
# Writers leave "From " unquoted in bodies, so a separator must also look like one. A sender and a
# date in the usual form need any header after them, or a blank line before them.
_USUAL = rb"From (?:[^\n]{0,300}? )?[A-Z][a-z]{2} " + _DATE + rb"[^\n]{0,80}+\n"
# Thunderbird and scripts write a dash, nothing, a bare sender or another form of date. Those need
# a header that only mail has.
_UNUSUAL = rb"From (?:[^\s:]{0,200}+[ \r]{0,9}|\S{1,200}+ [^\n]{0,40}\d:\d\d:\d\d[^\n]{0,20}+)\n"
_MAIL_HEADER = rb"(?i:from|to|cc|subject|date|received|sender|status|\w{1,40}+-[\w-]{1,80}+):"
_SEPARATOR = re.compile(
    rb"\n(?:%b(?:>From [^\n]{0,400}+\n)?[!-9;-~]{1,200}+:|%b%b)|(?:(?<=\n)|(?<=\n\r))\n%b"
    % (_USUAL, _UNUSUAL, _MAIL_HEADER, _USUAL)
)
_ENVELOPE_DATE = re.compile(rb"From [^\n]{0,300}? " + _DATE + rb"(?: ([+-]\d{4}))?")
_CONTENT_LENGTH = re.compile(rb"\ncontent-length: *(\d{1,10})\r?\n", re.I)
_AFTER_BODY = re.compile(rb"[\r\n]{0,4}(?:From |\Z)")
# Starts a patch made by git, which people paste into bodies with its headers.
_GIT_DATE = b" Mon Sep 17 00:00:00 2001"
_LEAD = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,1024}")
_MONTHS = b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()


class MboxMessage(NamedTuple):
    """A message with its "From " line, cut at the size limit, and its place in the file."""

    data: bytes
    start: int
    is_last: bool


def read_mbox(read: Read, head: bytes = b"", offset: int = 0) -> Iterator[MboxMessage]:
    """Split `head` plus the rest of the stream; `offset` is where `head` stands in the file."""
    window = _Window(read, head, offset)
    is_patch_series = _GIT_DATE in head[:200]
    while window.fill(offset + 1):
        start, kept = offset, None
        position = _declared_end(window, start) or window.past_blank_lines(start)
        while (offset := window.find_separator(position, is_patch_series)) < 0:
            if window.exhausted:
                offset = window.end
                break
            position = max(position, window.end - _OVERLAP_BYTES)
            if position - start > limits.MESSAGE_BYTES + 2:
                kept = kept or window.copy(start, start + limits.MESSAGE_BYTES)
                window.discard_before(position - 2)
            window.fill(window.end + 1)
        data = kept or window.copy(start, min(offset, start + limits.MESSAGE_BYTES))
        window.discard_before(offset)
        yield MboxMessage(data.removeprefix(BOM_UTF8).lstrip(b"\r\n"), start, offset == window.end)


def envelope_time(data: bytes) -> float | None:
    """When the "From " line says that the message arrived."""
    found = _ENVELOPE_DATE.match(data)
    if not found or found[1] not in _MONTHS:
        return None
    month, day, hour, minute, second, zone, year, late_zone = found.groups(b"0")
    fields = (int(year), _MONTHS.index(month) + 1, int(day), int(hour), int(minute), int(second))
    zone = late_zone if found[8] else zone
    try:
        if zone[0] not in b"+-":
            return time.mktime((*fields, 0, 0, -1))
        from calendar import timegm

        return timegm(fields) - int(zone[:3]) * 3600 - int(zone[:1] + zone[3:]) * 60
    except (OverflowError, ValueError):
        return None


def _declared_end(window: "_Window", start: int) -> int | None:
    """Where Content-Length ends the body, if a separator or the end of the file bears it out.

    mutt and others that write the header leave even true-looking "From " lines unquoted.
    """
    at = start - window.offset
    unsearched = at
    while not (blank := BLANK_LINE.search(window.data, unsearched, at + limits.HEADER_BYTES)):
        unsearched = max(at, len(window.data) - 2)
        if window.end >= start + limits.HEADER_BYTES or not window.fill(window.end + 1):
            return None
    length = _CONTENT_LENGTH.search(window.data, at, blank.end())
    if not length or int(length[1]) > limits.MESSAGE_BYTES:
        return None
    end = window.offset + blank.end() + int(length[1])
    window.fill(end + 16)
    if end <= window.end and _AFTER_BODY.match(window.data, end - window.offset):
        return end - 1
    return None


class _Window:
    """A sliding buffer over a stream, addressed by offsets in the file."""

    def __init__(self, read: Read, head: bytes, offset: int) -> None:
        self._read = read
        self.data = bytearray(head)
        self.offset = offset
        self.exhausted = False

    @property
    def end(self) -> int:
        return self.offset + len(self.data)

    def fill(self, wanted_end: int) -> bool:
        while self.end < wanted_end and not self.exhausted:
            chunk = self._read(_CHUNK_BYTES)
            self.data += chunk
            self.exhausted = not chunk
        return self.end >= wanted_end

    def past_blank_lines(self, position: int) -> int:
        """Editors leave those, or a byte-order mark, before the first message."""
        self.fill(position + len(BOM_UTF8))
        while True:
            lead = _LEAD.match(self.data, position - self.offset)
            assert lead
            if lead.end() < len(self.data) or not self.fill(self.end + 1):
                return self.offset + lead.end()

    def find_separator(self, position: int, is_patch_series: bool) -> int:
        """The offset of the next separator line past `position`, or -1 if none is in view."""
        at = position - self.offset
        while (at := self.data.find(b"\nFrom ", at)) >= 0:
            found = _SEPARATOR.match(self.data, at)
            if found and (is_patch_series or _GIT_DATE not in found[0]):
                return self.offset + at + 1
            at += 1
        return -1

    def copy(self, start: int, end: int) -> bytes:
        return bytes(memoryview(self.data)[start - self.offset : end - self.offset])

    def discard_before(self, position: int) -> None:
        del self.data[: position - self.offset]
        self.offset = position
