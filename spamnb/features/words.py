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
_PIECE_CHARS, _WORD_CHARS = 400, 6
_LEAST_WORDS = 40
# A longer run without a space is cut wherever it reaches this length.
_RUN_CHARS = 2000
# Not beside a single letter, which may belong to a word that is spaced out.
_GAP = re.compile(r"[ \n](?<![^a-z].[ \n])|\Z", re.I | re.S)
# Four letters or more with the same gap between them. Real text has shorter runs.
_LETTER = r"[^\W\d_]"
_SPACED_OUT = (
    rf"(?<![^\W_])(?<!\w'){_LETTER}([\W_]{{1,3}}|\s{{4,80}}+){_LETTER}(?:\1{_LETTER}){{2,}}"
    rf"(?![^\W_]|([^\w\s]){_LETTER}\2)"  # the last isn't the first of a word spaced otherwise
)
# Russian and others have enough words of one letter for four in a row.
_LEAST_BEYOND_ASCII = 5
_FOUR_SINGLES = re.compile(r" [^ 0-9] ++[^ 0-9] ++[^ 0-9] ++[^ 0-9] ")


class Words:
    """A text's words. Each is split off once, and only when it is asked for."""

    def __init__(self, text: str, is_prose: bool = True) -> None:
        self._text, self._is_prose = text, is_prose
        self._words: list[str] = []
        self._position = 0

    def first(self, count: int) -> list[str]:
        text = self._text
        while self._position < len(text) and len(self._words) < count:
            # Beyond ASCII, words cost more and may be a single character long.
            wanted = max(count - len(self._words), _LEAST_WORDS)
            cut = self._position + (_WORD_CHARS * wanted if text.isascii() else _PIECE_CHARS)
            gap = _GAP.search(text, cut, cut + _RUN_CHARS)
            assert gap
            self._words += _words(text[self._position : gap.end()], self._is_prose)
            self._position = gap.end()
        return self._words[:count]

    def last(self, count: int) -> list[str]:
        text, last = self._text, list[str]()
        end = len(text)
        while end > self._position and len(last) < count:
            cut = max(self._position, end - _PIECE_CHARS)
            start = max(self._position, cut - _RUN_CHARS)
            start = max(text.rfind(" ", start, cut), start)
            start = max(text.rfind("\n", start, cut), start)
            last[:0] = _words(text[start:end], self._is_prose)
            end = start
        return (self._words[-count:] + last)[-count:]


def first_words(text: str, count: int, is_prose: bool = False) -> list[str]:
    """In prose, letters that are spaced out are joined up again."""
    if len(text) <= _PIECE_CHARS:
        return _words(text, is_prose)[:count]
    return Words(text, is_prose).first(count)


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


def _words(text: str, is_prose: bool) -> list[str]:
    if not text.isascii() or "\\x" in text:
        # Loaded here because most plain mail is ASCII.
        import spamnb.features.scripts as scripts

        text = scripts.normalise(text)
    spaced = text.encode().translate(_KEEP_WORDS).decode()
    if is_prose and _has_spaced_letters(spaced):
        text = re.sub(_SPACED_OUT, _joined, text.replace("\r", ""))
        spaced = text.encode().translate(_KEEP_WORDS).decode()
    return spaced.split()


def _joined(run: re.Match[str]) -> str:
    word = run[0].replace(run[1], "")
    return word if word.isascii() or len(word) >= _LEAST_BEYOND_ASCII else run[0]


def _has_spaced_letters(spaced: str) -> bool:
    """A quick first test, once all gaps are spaces."""
    return bool(_FOUR_SINGLES.search(f" {spaced} "))
