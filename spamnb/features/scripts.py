"""Normalising text beyond ASCII, so that every spelling of a word gives the same feature."""

import re
from itertools import filterfalse
from operator import add
from unicodedata import category, normalize

from spamnb.features.look_alikes import (
    plain_letter,
    unmixed,
    without_stand_ins,
    without_stray_marks,
)
from spamnb.features.unicode import pattern

_INVISIBLE = r"\p{Default_Ignorable_Code_Point}"
# Apart from format characters, only these categories have invisible ones.
_PARTLY_INVISIBLE = ("Mn", "Lo", "Cn")
_MARKS, _UNCASED_LETTERS = {"Mn", "Mc", "Me"}, {"Lo", "Lm"}
_BEYOND_ASCII = re.compile("([^\0-\x7f][^!-~]*+)")
# Composing sorts each run of combining marks in quadratic time.
_PILED_MARKS = r"(\p{M}{8})\p{M}+"
# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese, Japanese and Korean. Ranges are several times quicker
# than script properties, and by then only letters are left in them.
_UNSPACED_RUN = "([\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)"
# A long undecodable run is most often a two-byte script under the wrong label.
_UNDECODED_RUN = r"(\\x[0-9a-f]{2}(?:\\x[0-9a-f]{2}){3,})"
_REMEMBERED_CHARACTERS = 30_000


class _Folding(dict[int, str]):
    """A str.translate table that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        if len(self) > _REMEMBERED_CHARACTERS:
            self.clear()
        folded = normalize("NFKC", normalize("NFKC", chr(code)).casefold())
        letters = map(plain_letter, filterfalse(_is_invisible, folded))
        self[code] = spaced = "".join(map(_spaced_character, letters))
        return spaced


_FOLDING = _Folding()


def normalise(text: str) -> str:
    """Fold case, width and accents' forms, drop invisible characters, and space out words."""
    if not text.isascii():
        pieces = _BEYOND_ASCII.split(unmixed(without_stand_ins(text)).lower())
        pieces[1::2] = [run.translate(_FOLDING) for run in pieces[1::2]]
        text = "".join(pieces)
    categories = set() if text.isascii() else set(map(category, set(text)))
    if categories & _MARKS:
        text = pattern(_PILED_MARKS).sub(r"\1", without_stray_marks(text))
    if categories:
        text = normalize("NFC", text)
    if categories & _UNCASED_LETTERS:
        pieces = pattern(_UNSPACED_RUN).split(text)
        pieces[1::2] = [" ".join(map(add, run, run[1:])) or run for run in pieces[1::2]]
        text = " ".join(pieces)
    if "\\x" in text:
        pieces = re.split(_UNDECODED_RUN, text)
        pieces[1::2] = [" ".join(re.findall(".{4,8}", run)) for run in pieces[1::2]]
        text = " ".join(pieces)
    return text


def _is_invisible(character: str) -> bool:
    if (kind := category(character)) in _PARTLY_INVISIBLE:
        return bool(pattern(_INVISIBLE).match(character))
    return kind == "Cf"


def _spaced_character(character: str) -> str:
    """Letters, marks and digits join words; a symbol or emoji is a word; the rest are gaps."""
    kind = category(character)
    if character.isascii() or kind[0] in "LMN":
        return character
    return f" {character} " if kind in ("So", "Sc") else " "
