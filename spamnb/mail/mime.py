"""Walking a message's MIME structure within the limits, without decoding attachments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spamnb import limits
from spamnb.mail.decoding import decode_header, decode_text, decode_transfer
from spamnb.mail.message import Message, parse_entity

_MEDIA_TYPE = re.compile(r"\s*+([\w.+-]++/[\w.+-]++)", re.A)
_VALUE = r"""\s*+=\s*+(?:"([^"]*+)|([^\s;]*+))"""
_BOUNDARY = re.compile("boundary" + _VALUE, re.I)
_CHARSET = re.compile("charset" + _VALUE, re.I)
_FILENAME = re.compile(r"name(?:\*\d{0,2}\*?)?" + _VALUE, re.I)
_DELIMITER_TAIL = re.compile(rb"(--)?[ \t]{0,200}+\r?(?:\n|\Z)")
_ENCLOSED = ("message/rfc822", "message/global")


class Part(NamedTuple):
    """A leaf of the MIME tree. `text` is empty for an attachment."""

    media_type: str
    charset: str
    filename: str
    text: str


def leaf_parts(message: Message) -> list[Part]:
    """The message's text parts and attachments, in order."""
    walk = _Walk()
    walk.visit(message, depth=0)
    return walk.parts


def attached_messages(entity: Message, depth: int = 0) -> Iterator[tuple[str, bytes]]:
    """The Content-Type and bytes of each message attached to this one, but not of theirs."""
    content_type = entity.headers.get("content-type", "").lower()
    names = content_type + entity.headers.get("content-disposition", "").lower()
    if content_type.lstrip().startswith("multipart/") and depth < limits.NESTING:
        boundary = _parameter(_BOUNDARY, entity.headers["content-type"])
        for start, end in _Walk()._split(entity, boundary):
            part = parse_entity(entity.data, start, end, limits.PART_HEADER_BYTES)
            yield from attached_messages(part, depth + 1)
    elif re.search(r"message/(?:rfc822|global)|x-spam-type=original|\.eml\b", names):
        data = entity.data[entity.start : entity.end]
        yield content_type, decode_transfer(data, _transfer_encoding(entity))


class _Walk:
    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._delimiters_left = limits.PARTS
        self._text_left = limits.TEXT_BYTES

    def visit(self, entity: Message, depth: int, default_type: str = "text/plain") -> None:
        content_type = entity.headers.get("content-type", "")[: limits.HEADER_VALUE_CHARS]
        declared = _MEDIA_TYPE.match(content_type)
        media_type = declared[1].lower() if declared else default_type
        is_multipart = media_type.startswith("multipart/")
        if is_multipart or media_type in _ENCLOSED:
            if depth >= limits.NESTING:
                spans = []
            elif is_multipart:
                spans = self._split(entity, _parameter(_BOUNDARY, content_type))
            else:
                entity = self._decoded_enclosure(entity)
                spans = [(entity.start, entity.end)]
            child_type = _ENCLOSED[0] if media_type == "multipart/digest" else "text/plain"
            for start, end in spans:
                child = parse_entity(entity.data, start, end, limits.PART_HEADER_BYTES)
                self.visit(child, depth + 1, child_type)
            if spans:
                return
            media_type = "text/plain"
        self._add_leaf(entity, media_type, content_type)

    def _split(self, entity: Message, boundary: str) -> list[tuple[int, int]]:
        _, data, position, end = entity
        delimiter = b"--" + boundary.rstrip().encode()
        spans: list[tuple[int, int]] = []
        part_start = None
        while boundary and self._delimiters_left > 0:
            found = data.find(b"\n" + delimiter, max(position - 1, 0), end)
            if found < 0:
                break
            self._delimiters_left -= 1
            position = found + 1 + len(delimiter)
            if tail := _DELIMITER_TAIL.match(data, position, end):
                if part_start is not None:
                    spans.append((part_start, max(found, part_start)))
                if tail[1]:
                    return spans
                part_start = position = tail.end()
        return spans if part_start is None else [*spans, (part_start, end)]

    def _decoded_enclosure(self, entity: Message) -> Message:
        # RFC 2046 forbids encoding an enclosed message, but mail programs do it.
        if not re.search("base64|quoted-printable", _transfer_encoding(entity)):
            return entity
        data = self._read_body(entity)
        return Message(entity.headers, data, 0, len(data))

    def _add_leaf(self, entity: Message, media_type: str, content_type: str) -> None:
        disposition = entity.headers.get("content-disposition", "")[: limits.HEADER_VALUE_CHARS]
        filename = _parameter(_FILENAME, disposition) or _parameter(_FILENAME, content_type)
        charset = _parameter(_CHARSET, content_type).strip("' ").lower()
        is_text = media_type.startswith("text/")
        text = decode_text(self._read_body(entity), charset) if is_text else ""
        self.parts.append(Part(media_type, charset, decode_header(filename), text))

    def _read_body(self, entity: Message) -> bytes:
        _, data, start, end = entity
        limit = start + min(limits.PART_TEXT_BYTES, self._text_left)
        if end > limit:
            # A cut inside a line could split an escape or a character.
            line_end = data.rfind(b"\n", start, limit)
            end = line_end if line_end > (start + limit) // 2 else limit
        self._text_left -= end - start
        return decode_transfer(data[start:end], _transfer_encoding(entity))


def _transfer_encoding(entity: Message) -> str:
    return entity.headers.get("content-transfer-encoding", "").lower()


def _parameter(pattern: re.Pattern[str], header: str) -> str:
    found = pattern.search(header)
    return (found[1] or found[2] or "") if found else ""
