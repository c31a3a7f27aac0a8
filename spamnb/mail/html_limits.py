"""Bounding what the HTML parser is given. The standard's algorithm is quadratic in three ways."""

import re

from spamnb import limits

# The parser copies each of these that is left open into every block that follows.
# The first test only passes over the commonest other tags quickly.
_FORMATTING = (
    r"(?a)(</?+)(?!t[dra]|[dp])(?=(?i:[abisu]|big|code|em|font|nobr|small|strike|strong|tt)[\s/>])"
)
RENAMED = "x-"
_MOST_COPIED_CHARS = 500_000
# It compares each attribute with those before it in the tag.
_MOST_COMPARISONS = 400_000_000
# An attribute and its space take at least so many characters, bar a few thousand shorter names.
_ATTRIBUTE_CHARS = 4
_BETWEEN_ATTRIBUTES = bytes.maketrans(b"/\"'", b"   ")
_SHAPE = bytes(ord(" " if byte in b"/\"' \t\n\r\f" else "a") for byte in range(256))
_NEVER_SHOWN = r"(?s)<!--(?:-?>|.*?(?:--!?>|\Z))|;base64,[\w+/=\r\n]{200,}+"
_EMPTY = r"<(\w{1,9}+)></\1>"
_PADDING = ((_NEVER_SHOWN, ""), (r"\s{9,}+", " "), (_EMPTY, ""))
# Each takes some memory until the last has been found.
_MOST_PADDINGS = 100_000


def shortened(data: bytes) -> tuple[bytes, bool]:
    """A page that is safe to decode, and whether shown text was cut."""
    if len(data) <= limits.HTML_BYTES:
        return data, False
    for pattern, replacement in _PADDING:
        data = re.sub(pattern.encode(), replacement.encode(), data, count=_MOST_PADDINGS)
    if len(data) <= limits.HTML_BYTES:
        return data, False
    half = limits.HTML_BYTES // 2
    return data[:half] + data[-half:], True


def bounded(source: str) -> tuple[str, int, bool]:
    """Source that parses in bounded time and memory, its cost, and whether shown text was cut.

    The cost is in tags, of which all of a message's pages share `limits.HTML_TAGS`.
    """
    was_cut = False
    if (size := _size(source)) is None:
        for pattern, replacement in _PADDING:
            source = re.sub(pattern, replacement, source, count=_MOST_PADDINGS)
        while (size := _size(source)) is None:
            # Both ends are kept, since padding may come before the text or after it.
            half = min(limits.HTML_CHARS, len(source) * 2 // 3) // 2
            source, was_cut = source[:half] + source[-half:], True
    tags, comparisons = size
    share = max(len(source) / limits.HTML_CHARS / 2, comparisons / _MOST_COMPARISONS)
    if tags * len(source) > _MOST_COPIED_CHARS:
        pieces = re.split(_FORMATTING, source)  # unknown elements look the same, but aren't copied
        pieces[1::2] = [opening + RENAMED for opening in pieces[1::2]]
        source = "".join(pieces)
    return source, tags + int(share * limits.HTML_TAGS), was_cut


def _size(source: str) -> tuple[int, int] | None:
    """Its tags, and at most how many comparisons they take. None if it is past a limit."""
    if len(source) > limits.HTML_CHARS or (tags := source.count("<")) > limits.HTML_TAGS:
        return None
    comparisons = (len(source) // _ATTRIBUTE_CHARS) ** 2
    if comparisons >= _MOST_COMPARISONS:
        data = source.encode("utf-8", "replace")
        names = data.translate(_SHAPE).count(b" a")
        if (comparisons := names**2) >= _MOST_COMPARISONS:
            comparisons = names * len(set(data.translate(_BETWEEN_ATTRIBUTES).split()))
    return (tags, comparisons) if comparisons < _MOST_COMPARISONS else None
