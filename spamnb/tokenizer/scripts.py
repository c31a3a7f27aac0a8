"""Normalising text beyond ASCII, so that every spelling of a word gives the same feature."""

import re
from operator import add
from unicodedata import normalize

import regex

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")
# Normalising sorts each run of combining marks in quadratic time.
_PILED_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+")
_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
_UNSPACED = "".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS) + r"\p{Tibetan}ー"
_WORD_CHARACTER = r"[\p{L}\p{M}\p{N}]"
_SPECIAL = regex.compile(
    rf"([[{_UNSPACED}]&&{_WORD_CHARACTER}]+)|([\p{{So}}\p{{Sc}}])|[^{_WORD_CHARACTER}]+", regex.V1
)
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_UNDECODED_RUN = re.compile(r"\\x[0-9a-f]{2}(?:\\x[0-9a-f]{2}){3,}")


def normalise(text: str) -> str:
    """Fold case, width and accents' forms, drop invisible characters, and space out words."""
    text = _NON_ASCII.sub(_visible, text)
    text = normalize("NFKC", normalize("NFKC", text).casefold())
    text = _NON_ASCII.sub(_spaced_run, text)
    return _UNDECODED_RUN.sub(_byte_pairs, text) if "\\x" in text else text


def _visible(run: re.Match[str]) -> str:
    return _PILED_MARKS.sub(r"\1", _INVISIBLE.sub("", run[0]))


def _spaced_run(run: re.Match[str]) -> str:
    return _SPECIAL.sub(_special_words, run[0])


def _special_words(found: regex.Match[str]) -> str:
    """Character pairs for scripts written without spaces; a symbol is a word; the rest a gap."""
    run = found[1] or found[2] or ""
    return f" {' '.join(map(add, run, run[1:])) or run} "


def _byte_pairs(run: re.Match[str]) -> str:
    # A long undecodable run is most often a two-byte script under the wrong label.
    return f" {' '.join(re.findall('.{4,8}', run[0]))} "
