"""Text to words, with the per-word work kept inside C calls."""

import re
import string
from itertools import islice
from operator import itemgetter

# The backslash belongs to `\xNN`, which stands for an undecodable byte.
_WORD_BYTES = (string.ascii_letters + string.digits + "$\\").encode() + bytes(range(128, 256))
_KEEP_WORDS = bytes(b if b in _WORD_BYTES else ord(" ") for b in range(256)).lower()
_KEEP_MARKS = bytes(b if chr(b) in string.punctuation else ord(" ") for b in range(256))
_MARK = itemgetter(slice(3))
_MARKED_TEXT_CHARS = 1500
# Long text is read in pieces, cut between words, until it has given enough.
_PIECE_CHARS = 500
# A longer run without a space is cut wherever it reaches this length.
_RUN_CHARS = 2000
_GAP = re.compile(r"[ \n]|\Z")


def first_words(text: str, count: int) -> list[str]:
    if len(text) <= _PIECE_CHARS:
        return _words(text)[:count]
    return _read_forwards(text, count)[0][:count]


def leading_and_closing_words(text: str, leading: int, closing: int) -> tuple[list[str], list[str]]:
    """Words from both ends of the text, so that padding one end can't hide all of it."""
    words, position = _read_forwards(text, leading)
    last: list[str] = []
    end = len(text)
    while end > position and len(last) < closing:
        cut = max(position, end - _PIECE_CHARS)
        start = max(position, cut - _RUN_CHARS)
        start = max(text.rfind(" ", start, cut), start)
        start = max(text.rfind("\n", start, cut), start)
        last[:0] = _words(text[start:end])
        end = start
    return words[:leading], (words[-closing:] + last)[-closing:]


def punctuation(text: str, count: int) -> list[str]:
    """The first distinct runs of punctuation, such as "!!!" and "-->", cut short."""
    # Neither line endings nor an mbox's quoting, nor the kind of space, may show.
    sample = (
        text[: 2 * _MARKED_TEXT_CHARS]
        .replace("\r", "")
        .replace(">From ", "From ")
        .replace("\xa0", " ")
    )
    runs = sample[:_MARKED_TEXT_CHARS].encode("ascii", "replace").translate(_KEEP_MARKS)
    return list(map(_MARK, islice(dict.fromkeys(runs.decode().split()), count)))


def prefixed(prefix: str, words: list[str]) -> list[str]:
    return [prefix + word for word in words]


def _read_forwards(text: str, count: int) -> tuple[list[str], int]:
    """At least `count` words if there are so many, and where reading stopped."""
    words: list[str] = []
    position = 0
    while position < len(text) and len(words) < count:
        gap = _GAP.search(text, position + _PIECE_CHARS, position + _PIECE_CHARS + _RUN_CHARS)
        assert gap
        words += _words(text[position : gap.end()])
        position = gap.end()
    return words, position


def _words(text: str) -> list[str]:
    if not text.isascii() or "\\x" in text:
        # Loaded here because most mail is ASCII, and `regex` is slow to import.
        import spamnb.features.scripts as scripts

        text = scripts.normalise(text)
    return text.encode().translate(_KEEP_WORDS).decode().split()
