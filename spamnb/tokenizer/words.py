"""Text to words, with the per-word work kept inside C calls."""

import string

# The backslash belongs to `\xNN`, which stands for an undecodable byte.
_WORD_BYTES = (string.ascii_letters + string.digits + "$\\").encode() + bytes(range(128, 256))
_KEEP_WORDS = bytes(b if b in _WORD_BYTES else ord(" ") for b in range(256)).lower()
_KEEP_MARKS = bytes(b if chr(b) in string.punctuation else ord(" ") for b in range(256))
_MARK_CHARS = 3
_MARKED_TEXT_CHARS = 1500


def first_words(text: str, count: int) -> list[str]:
    return _spaced(text).split(None, count)[:count]


def opening_and_closing_words(text: str, opening: int, closing: int) -> list[str]:
    """Words from both ends of the text, so that padding one end can't hide all of it."""
    words = _spaced(text).split(None, opening)
    if len(words) > opening:
        words += words.pop().rsplit(None, closing)[-closing:]
    return words


def punctuation(text: str, count: int) -> list[str]:
    """The first distinct runs of punctuation, such as "!!!" and "-->", cut short."""
    # Quoting in an mbox must not show.
    sample = text[: 2 * _MARKED_TEXT_CHARS].replace("\r", "").replace(">From ", "From ")
    runs = sample[:_MARKED_TEXT_CHARS].encode("ascii", "replace").translate(_KEEP_MARKS)
    return [run[:_MARK_CHARS] for run in dict.fromkeys(runs.decode().split())][:count]


def prefixed(prefix: str, words: list[str]) -> list[str]:
    return list(map(prefix.__add__, words))


def _spaced(text: str) -> str:
    """The text's words in their normal form, with only spaces between them."""
    if not text.isascii() or "\\x" in text:
        # Loaded here because most mail is ASCII, and `regex` is slow to import.
        from spamnb.tokenizer.scripts import normalise

        text = normalise(text)
    return text.encode().translate(_KEEP_WORDS).decode()
