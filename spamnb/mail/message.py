"""Splitting a message into headers and body, leniently."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from spamnb import limits

# A lower-case name and its unfolded value.
Field = tuple[str, str]
# The same by name. The values of a repeated header are joined by newlines.
Headers = dict[str, str]

OWN_HEADER = "X-Spamnb"
BLANK_LINE = re.compile(rb"\n\r?\n")
_WELL_FORMED = re.compile(rb"(?:[!-9;-~]++[ \t]*+:.*+(?:\n[ \t].*+)*\n?)*")
_STANDARD = rb"from|to|cc|subject|date|message-id|received|mime-version|content-[a-z-]{1,30}"
_LATER_HEADER = re.compile(
    rb"^(?:\xef\xbb\xbf)?(?:%b)[ \t]*+:|^(?:boundary|charset)=" % _STANDARD, re.I | re.M
)
_ESSENTIAL_FIELDS = 20
_MAIL_HEADER = re.compile(
    rb"^(?:%b|return-path|delivered-to|status|x-(?!spamnb[ \t]*+:)[!-9;-~]{1,60})[ \t]*+:"
    % _STANDARD,
    re.I | re.M,
)
_OWN_FIELD = rb"(?im)^x-spamnb[ \t]*+:.*+(?:\n[ \t].*+)*\n?"
_ENVELOPE = re.compile(rb">?From (?![ \t]*+:)[^\n]{0,1000}+\n")
# Only text without real headers can be parsed otherwise for having been stamped, and that is short.
_COPIED_BYTES = 1 << 20
_TIME = rb" \d\d:\d\d:\d\d "


class Message(NamedTuple):
    """Parsed headers, and where the body lies in `data`. Bodies are large, so none is copied."""

    headers: Headers
    data: bytes
    start: int
    end: int
    # The headers in order, from the top.
    fields: Sequence[Field] = ()


def parse(data: bytes) -> Message:
    """Parse mail as delivered or saved. Text that has no mail headers is all body."""
    message = _parse(data := data[: limits.MESSAGE_BYTES])
    is_regular = message.headers and data.endswith((b"\n\n", b"\n\r\n"), 0, message.start)
    if is_regular or len(data) > _COPIED_BYTES:
        return message
    # Stamping mustn't change where the body is taken to start.
    unstamped = _without_own_header(data)
    if b"\n" not in unstamped:
        unstamped = unstamped.replace(b"\r", b"\n")
    if unstamped == data:
        return message
    again = _parse(unstamped)
    stamps = [(name, value) for name, value in message.fields if name == OWN_HEADER.lower()]
    return again._replace(fields=[*stamps, *again.fields])


def _parse(data: bytes) -> Message:
    start = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0
    if envelope := _ENVELOPE.match(data, start):
        start = envelope.end()
    message = parse_entity(data, start, len(data))
    if _MAIL_HEADER.search(data, start, min(message.start, start + limits.HEADER_BYTES)):
        return message
    is_envelope = data.startswith((b"\n", b"\r\n"), start) or re.search(_TIME, data[:start])
    return Message({}, data, start if is_envelope else 0, len(data), message.fields)


def parse_entity(data: bytes, start: int, end: int) -> Message:
    """Parse the message or MIME part at `data[start:end]`."""
    if data.startswith((b"\n", b"\r\n"), start, end):
        return Message({}, data, data.index(b"\n", start) + 1, end)
    blank = BLANK_LINE.search(data, start, end)
    block_end, body_start = (blank.start() + 1, blank.end()) if blank else (end, end)
    read_end = min(block_end, start + limits.HEADER_BYTES)
    well_formed = _WELL_FORMED.match(data, start, read_end)
    assert well_formed
    stray = well_formed.end()
    # A stray line starts the body, unless real headers follow it or the limit cut it short.
    cut_short = read_end < block_end and data.find(b"\n", stray, read_end) < 0 and stray > start
    if stray < read_end and not cut_short:
        if blank is None or not _LATER_HEADER.search(data, stray, read_end):
            read_end = body_start = stray
    block = data[start:read_end]
    if read_end < block_end <= body_start:  # junk headers mustn't push out those that matter
        block += b"".join(islice(_essential_fields(data, read_end, block_end), _ESSENTIAL_FIELDS))
    fields = _fields(block)
    return Message(_by_name(fields), data, body_start, end, fields)


def _essential_fields(data: bytes, start: int, end: int) -> Iterator[bytes]:
    essential = re.compile(rb"(?i)\n(?:content-|from|subject).{0,1000}+(?:\n[ \t].{0,1000}+){0,20}")
    return (found[0] for found in essential.finditer(data, start, end))


def _without_own_header(data: bytes) -> bytes:
    # Removed before parsing, so that stamping can't change where the body is taken to start.
    blank = BLANK_LINE.search(data, 0, limits.HEADER_BYTES)
    end = blank.start() + 1 if blank else limits.HEADER_BYTES
    block = data[:end].removeprefix(BOM_UTF8)
    if not block.startswith((b"\n", b"\r\n")):
        block = re.sub(_OWN_FIELD, b"", block)
    return data if len(block) == min(end, len(data)) else block + memoryview(data)[end:]


def _fields(block: bytes) -> list[Field]:
    unfolded = block.replace(b"\r", b"").replace(b"\t", b" ").replace(b"\n ", b" ")
    fields: list[Field] = []
    name = ""
    for line in unfolded.decode("utf-8", "backslashreplace").split("\n"):
        written, colon, value = line.partition(":")
        if colon and "=" not in written:
            name = written.lower().strip(" \ufeff")
            fields.append((name, value))
        elif name == "content-type" and "=" in line:  # a continuation that has lost its indent
            fields[-1], name = (name, f"{fields[-1][1]} {line}"), ""
    return fields


def _by_name(fields: list[Field]) -> Headers:
    headers: Headers = {}
    for name, value in fields:
        if name not in headers:
            headers[name] = value
        elif len(headers[name]) < limits.ROUTE_CHARS:
            headers[name] += f"\n{value}"
    return headers
