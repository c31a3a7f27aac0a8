"""Walking a message's MIME structure within the limits, without decoding attachments."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from spamnb import limits
from spamnb.mail.decoding import decode_header, decode_text, decode_transfer, html_charset
from spamnb.mail.message import Message, parse_entity
from spamnb.mail.parameters import parse_parameters

_DELIMITER_TAIL = re.compile(rb"(--)?[ \t]{0,200}+\r?(?:\n|\Z)")
_NOT_SPACE = re.compile(rb"\S")
_ENCLOSED = ("message/rfc822", "message/global")
_SIGNED = ("application/pkcs7-mime", "application/x-pkcs7-mime")
# A browser opens a drawing in SVG as it does a page.
_PAGE_NAMES = (".html", ".htm", ".shtml", ".xhtml", ".svg")
_PAGE_TYPES = ("text/html", "application/xhtml+xml", "image/svg+xml")
_CALENDAR_TYPES = ("text/calendar", "text/x-vcalendar", "application/ics")

# How a mail program presents a part: as the message, as a file to open, or as someone else's mail.
# It doesn't present the alternative that it passes over.
Showing = Literal["inline", "attached", "enclosed", "passed over"]


class Part(NamedTuple):
    """A leaf of the MIME tree. Nothing is decoded until its `text` is asked for."""

    media_type: str
    parameters: dict[str, str]
    filename: str
    showing: Showing
    entity: Message

    @property
    def charset(self) -> str:
        return self.parameters.get("charset", "").strip("' ").lower()

    @property
    def is_html(self) -> bool:
        return self.media_type in _PAGE_TYPES or self._is_named(_PAGE_NAMES)

    @property
    def is_calendar(self) -> bool:
        return self.media_type in _CALENDAR_TYPES or self._is_named((".ics", ".vcs"))

    def _is_named(self, suffixes: tuple[str, ...]) -> bool:
        return self.filename.lower().rstrip(". ").endswith(suffixes)

    @property
    def size(self) -> int:
        return self.entity.end - self.entity.start

    def text(self, limit: int) -> str:
        """From at most `limit` bytes of the message."""
        return self.text_of(self.content(limit))

    def content(self, limit: int) -> bytes:
        return _decoded_body(self.entity, limit)

    def text_of(self, data: bytes) -> str:
        text = decode_text(data, self.charset or (html_charset(data) if self.is_html else ""))
        if self.parameters.get("delsp", "").lower() == "yes":
            return text.replace(" \r\n", "").replace(" \n", "")
        return text


class Structure(NamedTuple):
    """The parts that aren't blank, in order, and the names of the limits that were reached."""

    parts: list[Part]
    limits_reached: set[str]

    @property
    def charset(self) -> str:
        """The first that is declared."""
        return next((part.charset for part in self.parts if part.charset), "")


def structure(message: Message) -> Structure:
    walk = _Walk()
    return Structure(walk.visit(message, 0, "inline"), walk.limits_reached)


def attached_messages(entity: Message) -> Iterator[tuple[dict[str, str], bytes]]:
    """The parameters and bytes of each message attached to this one, but not of theirs."""
    for part in _Walk(opens_enclosures=False).visit(entity, 0, "inline"):
        is_message = part.media_type in _ENCLOSED or part.filename.lower().endswith(".eml")
        if is_message or "x-spam-type" in part.parameters:
            yield part.parameters, _decoded_body(part.entity, limits.MESSAGE_BYTES)


class _Walk:
    def __init__(self, opens_enclosures: bool = True) -> None:
        self.limits_reached: set[str] = set()
        self._opens_enclosures = opens_enclosures
        self._delimiters_left = limits.DELIMITERS
        self._header_bytes = limits.PART_HEADER_BYTES
        self._searchable_bytes = limits.SEARCHED_BYTES
        self._decodable_bytes = limits.TEXT_BYTES

    def visit(
        self, entity: Message, depth: int, showing: Showing, default_type: str = "text/plain"
    ) -> list[Part]:
        headers = entity.headers
        media_type, parameters = parse_parameters(
            headers.get("content-type", "").partition("\n")[0]
        )
        media_type = media_type if "/" in media_type else default_type
        is_multipart = media_type.startswith("multipart/")
        is_enclosed = media_type in _ENCLOSED and self._opens_enclosures
        if depth >= limits.NESTING and (is_multipart or is_enclosed or media_type in _SIGNED):
            self.limits_reached.add("nesting")
            media_type = "text/plain"
        elif is_multipart:
            if spans := self._split(entity, parameters.get("boundary", "")):
                return self._children(entity, spans, depth + 1, showing, media_type)
            media_type = "text/plain"
        elif is_enclosed:
            # RFC 2046 forbids encoding an enclosed message, but mail programs do it.
            if re.search("base64|quoted-printable", _transfer_encoding(entity)):
                entity = self._entity(self._decoded(entity))
            else:
                entity = self._entity(entity.data, entity.start, entity.end)
            return self.visit(entity, depth + 1, "enclosed")
        elif media_type in _SIGNED:
            from spamnb.mail.smime import signed_content

            if content := signed_content(self._decoded(entity)):
                return self.visit(self._entity(content), depth + 1, showing)
        if not _NOT_SPACE.search(entity.data, entity.start, entity.end):
            return []
        disposition, more = parse_parameters(headers.get("content-disposition", ""))
        filename = (more.get("filename") or parameters.get("name", ""))[
            -limits.HEADER_VALUE_CHARS :
        ]
        if showing == "inline" and disposition == "attachment":
            showing = "attached"
        return [Part(media_type, parameters, decode_header(filename), showing, entity)]

    def _children(
        self, entity: Message, spans: list[tuple[int, int]], depth: int, showing: Showing, kind: str
    ) -> list[Part]:
        default_type = _ENCLOSED[0] if kind == "multipart/digest" else "text/plain"
        children = []
        for start, end in spans:
            if self._header_bytes < 0:
                self.limits_reached.add("parts")
                break
            if parts := self.visit(
                self._entity(entity.data, start, end), depth, showing, default_type
            ):
                children.append(parts)
        if kind == "multipart/alternative" and children:
            # Mail programs show the last that they can, and all of them prefer HTML.
            chosen = max(reversed(children), key=_richness)
            children = [c if c is chosen else _shown_as("passed over", c) for c in children]
        elif kind == "multipart/related":  # the rest are there for the first to refer to
            texts = [parts for parts in children if _richness(parts)]
            root = max(texts, key=_richness, default=None)
            children = [c if c is root else _shown_as("passed over", c) for c in children]
        return [part for parts in children for part in parts]

    def _split(self, entity: Message, boundary: str) -> list[tuple[int, int]]:
        data, position, end = entity.data, entity.start, entity.end
        delimiter = b"\n--" + boundary.rstrip().encode()
        spans: list[tuple[int, int]] = []
        part_start = None
        self._searchable_bytes -= end - position
        while boundary and (found := data.find(delimiter, max(position - 1, 0), end)) >= 0:
            self._delimiters_left -= 1
            if self._delimiters_left < 0 or self._searchable_bytes < 0:
                self.limits_reached.add("parts")
                break
            position = found + len(delimiter)
            if tail := _DELIMITER_TAIL.match(data, position, end):
                if part_start is not None:
                    spans.append((part_start, max(found, part_start)))
                if tail[1]:
                    return spans
                part_start = position = tail.end()
        return spans if part_start is None else [*spans, (part_start, end)]

    def _decoded(self, entity: Message) -> bytes:
        limit = max(0, self._decodable_bytes)
        self._decodable_bytes -= entity.end - entity.start
        return _decoded_body(entity, limit)

    def _entity(self, data: bytes, start: int = 0, end: int | None = None) -> Message:
        entity = parse_entity(data, start, len(data) if end is None else end)
        self._header_bytes -= entity.start - start
        return entity._replace(fields=())  # they take forty times their size, and are never read


def _richness(parts: list[Part]) -> int:
    types = {part.media_type for part in parts if part.showing != "passed over"}
    return 2 if "text/html" in types else "text/plain" in types


def _shown_as(showing: Showing, parts: list[Part]) -> list[Part]:
    return [
        part if part.showing == "attached" else part._replace(showing=showing) for part in parts
    ]


def _decoded_body(entity: Message, limit: int) -> bytes:
    data, start, end = entity.data, entity.start, entity.end
    if end > start + limit:
        # A cut inside a line could split an escape or a character.
        line_end = data.rfind(b"\n", start, start + limit)
        end = line_end if line_end > start + limit // 2 else start + limit
    return decode_transfer(data[start:end], _transfer_encoding(entity))


def _transfer_encoding(entity: Message) -> str:
    return entity.headers.get("content-transfer-encoding", "").lower()
