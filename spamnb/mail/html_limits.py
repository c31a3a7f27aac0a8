"""Bounding what the HTML parser is given. The standard's algorithm is quadratic in three ways."""

import re

from spamnb import limits

# The parser copies each of these that is left open into every block that follows.
_FORMATTING = r"(?=(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])"
RENAMED = "x-"
_MOST_COPIED_CHARS = 500_000
# It compares each attribute with those before it in the tag.
_MOST_COMPARISONS = 400_000_000
_BETWEEN_ATTRIBUTES = bytes.maketrans(b"/\"'", b"   ")
_NEVER_SHOWN = r"(?s)<!--(?:-?>|.*?(?:--!?>|\Z))|;base64,[\w+/=\r\n]{200,}+"
_EMPTY = r"<(\w{1,9}+)></\1>"


def bounded(source: str) -> tuple[str, bool]:
    """Source that parses in bounded time and memory, and whether any that is shown was cut off."""
    was_cut = False
    if not _fits(source):
        source = re.sub(_NEVER_SHOWN, "", source)
        source = re.sub(_EMPTY, "", re.sub(r"\s{9,}+", " ", source))
        while not _fits(source):
            # Both ends are kept, since padding may come before the text or after it.
            half = min(limits.HTML_CHARS, len(source) * 2 // 3) // 2
            source, was_cut = source[:half] + source[-half:], True
    if source.count("<") * len(source) > _MOST_COPIED_CHARS:
        for opening in ("<", "</"):  # as unknown elements they look the same, but aren't copied
            source = re.sub(opening + _FORMATTING, opening + RENAMED, source, flags=re.I)
    return source, was_cut


def _fits(source: str) -> bool:
    if len(source) > limits.HTML_CHARS or source.count("<") > limits.HTML_TAGS:
        return False
    if (len(source) // 3) ** 2 < _MOST_COMPARISONS:
        return True
    names = source.encode("utf-8", "replace").translate(_BETWEEN_ATTRIBUTES).split()
    return len(names) ** 2 < _MOST_COMPARISONS or len(names) * len(set(names)) < _MOST_COMPARISONS
