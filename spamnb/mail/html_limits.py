"""Bounding what the HTML parser is given. The standard's algorithm is quadratic in three ways."""

import re

from spamnb import limits

# The parser copies each of these that is left open, and one link, into every block that follows.
_FORMATTING = r"(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>]"
RENAMED = "x-"
_MOST_COPIES, _MOST_COPIED_CHARS = 60_000, 32_000_000
# It compares each attribute with those before it in the tag.
_MOST_COMPARISONS = 400_000_000
# With its space. There are too few shorter names to matter.
_ATTRIBUTE_CHARS = 4
_BETWEEN_ATTRIBUTES = bytes.maketrans(b"/\"'", b"   ")
_NEVER_SHOWN = r"(?s)<!--(?:-?>|.*?(?:--!?>|\Z))|;base64,[\w+/=\r\n]{200,}+"
_EMPTY = r"<(\w{1,9}+)></\1>"


def bounded(source: str) -> tuple[str, int, bool]:
    """Source that parses in bounded time and memory, its tags, and whether shown text was cut."""
    was_cut = False
    if not _fits(source, tags := source.count("<")):
        source = re.sub(_NEVER_SHOWN, "", source)
        source = re.sub(_EMPTY, "", re.sub(r"\s{9,}+", " ", source))
        while not _fits(source, tags := source.count("<")):
            # Both ends are kept, since padding may come before the text or after it.
            half = min(limits.HTML_CHARS, len(source) * 2 // 3) // 2
            source, was_cut = source[:half] + source[-half:], True
    if _may_multiply(source, tags):
        for opening in ("<", "</"):  # as unknown elements they look the same, but aren't copied
            source = re.sub(f"(?i){opening}(?=a[\\s/>]|{_FORMATTING})", opening + RENAMED, source)
    return source, tags, was_cut


def _may_multiply(source: str, tags: int) -> bool:
    if tags * len(source) // 4 > _MOST_COPIED_CHARS:
        return True
    if (tags // 2) ** 2 <= _MOST_COPIES:
        return False
    return len(re.findall(f"(?ai)<{_FORMATTING}", source)) * tags > _MOST_COPIES


def _fits(source: str, tags: int) -> bool:
    if len(source) > limits.HTML_CHARS or tags > limits.HTML_TAGS:
        return False
    if (len(source) // _ATTRIBUTE_CHARS) ** 2 < _MOST_COMPARISONS:
        return True
    names = source.encode("utf-8", "replace").translate(_BETWEEN_ATTRIBUTES).split()
    return len(names) ** 2 < _MOST_COMPARISONS or len(names) * len(set(names)) < _MOST_COMPARISONS
