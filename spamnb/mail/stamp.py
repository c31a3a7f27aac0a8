"""Adding headers to a message by splicing bytes, so that nothing else in it can change."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from spamnb.mail.stream import CHUNK_BYTES

# Enough of a line to tell a header's name.
_LOOKAHEAD_BYTES = 1024
# A "From " line, then any lines that would otherwise read as continuing the new header.
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*+:).*+\n)?(?:[ \t].*+\n){0,1000}")
_BLANK_LINE = re.compile(rb"^\r?\n", re.M)


def stamp(
    head: bytes,
    headers: Sequence[tuple[str, str]],
    rest: Iterable[bytes] = (),
    also_remove: Sequence[str] = (),
) -> Iterator[bytes]:
    """Yield the message `head + rest` with `headers` on top and its own copies of them removed."""
    preamble = _PREAMBLE.match(head)
    assert preamble
    start = preamble.end()
    line_end = head.find(b"\n", start)
    if line_end < 0:
        line_end = start - 1
    ending = "\r\n" if line_end > 0 and head[line_end - 1] == ord("\r") else "\n"
    yield from _slices(head, 0, start)
    yield "".join(f"{name}: {value}{ending}" for name, value in headers).encode("ascii", "replace")
    names = [*(name for name, _ in headers), *also_remove]
    yield from _without_headers(chain(_slices(head, start, len(head)), rest), names)


def _slices(data: bytes, start: int, end: int) -> Iterator[bytes]:
    return (data[at : min(at + CHUNK_BYTES, end)] for at in range(start, end, CHUNK_BYTES))


def _without_headers(chunks: Iterator[bytes], names: Sequence[str]) -> Iterator[bytes]:
    choices = "|".join(map(re.escape, names)).encode()
    unwanted = re.compile(rb"^(?:%b)[ \t]{0,900}+:.*+(?:\n[ \t].*+)*\n?" % choices, re.I | re.M)
    continued = re.compile(rb"(?:[ \t].*+\n?)*")
    dropping = mid_line = False
    pieces = _with_whole_line_starts(chunks)
    for piece in pieces:
        start = 0
        if mid_line:
            start = piece.find(b"\n") + 1 or len(piece)
        if dropping:
            folded = continued.match(piece, start)
            assert folded
            start = folded.end()
            dropping = start == len(piece)
        else:
            yield piece[:start]
        blank = _BLANK_LINE.search(piece, start)
        for found in unwanted.finditer(piece, start, blank.start() if blank else len(piece)):
            if found.start() > start:
                yield piece[start : found.start()]
            start = found.end()
            dropping = start == len(piece)
        yield piece[start:]
        mid_line = not piece.endswith(b"\n")
        if blank:
            yield from pieces


def _with_whole_line_starts(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut so that no piece ends within the first bytes of a line."""
    held = b""
    for chunk in chunks:
        data = held + chunk
        cut = data.rfind(b"\n") + 1
        if len(data) - cut >= _LOOKAHEAD_BYTES:
            cut = len(data)
        held = data[cut:]
        if cut:
            yield data[:cut]
    if held:
        yield held
