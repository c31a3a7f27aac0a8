"""Letters that pass for others, by Unicode's names and its list of confusables (UTS #39)."""

import re
from functools import cache
from operator import ne
from unicodedata import category, decomposition, name, normalize

from spamnb.features.unicode import pattern

_SCRIPTS = ("Latin", "Cyrillic", "Greek", "Armenian")
# Greek to Armenian, Cherokee, Canadian syllabics, Coptic and Lisu.
_OTHER = "\u0370-\u058f\u13a0-\u167f\u2c80-\u2cff\ua4d0-\ua4ff\uab70-\uabbf"
# With the phonetic letters, which are used as small capitals.
_LATIN = "a-zA-Z\u0250-\u02af\u1d00-\u1d22"
_MIXTURE = re.compile(f"[{_OTHER}](?:[{_LATIN}]|(?<=[{_LATIN}].))")
_DRESSED_UP = r".*LATIN (?:CAPITAL LETTER|SMALL LETTER|LETTER SMALL CAPITAL) (\w)"
# Two make a flag, and more a word.
_FLAG_A, _FLAG = "\U0001f1e6", "[\U0001f1e6-\U0001f1ff]"
_FLAG_LETTERS = f"{_FLAG}(?:[ \u200b-\u200d\u2060]?{_FLAG}){{2,}}"
# Fonts long had no small capital F or Q, so generators borrow these. No Unicode data says so.
_BORROWED = str.maketrans("ғǫ", "fq")
_SMALL = "[ɢ-ʟᴀ-ᴢ]"
_SMALL_CAPITALS = f"(?<={_SMALL})[ғǫ]++|(?<![ғǫ])[ғǫ]++(?={_SMALL})"
_STAND_IN = re.compile("[ғǫ\U0001f1e6-\U0001f1ff]")
# The alphabets of living languages have their capitals below this.
_PHONETIC_FROM = "\u0250"


def plain_letter(character: str) -> str:
    """The ASCII letter that a boxed, small-capital or phonetic one stands for, or else itself."""
    described = name(character, "")
    if "LATIN" not in described or decomposition(character) or category(character)[0] == "M":
        return character
    if found := re.fullmatch(_DRESSED_UP, described):
        return found[1].lower()
    if character.upper() < _PHONETIC_FROM:
        return character
    return next((each.lower() for each in _confusables(character) if _is_plain(each)), character)


def without_stand_ins(text: str) -> str:
    """Mend what no letter shows by itself: runs of flag letters, and gaps among small capitals."""
    if not _STAND_IN.search(text):
        return text
    text = re.sub(_FLAG_LETTERS, lambda run: "".join(map(_flag_letter, run[0])), text)
    return re.sub(_SMALL_CAPITALS, lambda run: run[0].translate(_BORROWED), text)


def _flag_letter(character: str) -> str:
    return name(character)[-1] if character >= _FLAG_A else character


def unmixed(text: str) -> str:
    """Each word that mixes scripts, in whichever one can spell it with the fewest changes."""
    if not _MIXTURE.search(text):
        return text
    return re.sub(r"[^\W\d_]++", lambda word: _in_one_script(word[0]), text)


def _in_one_script(word: str) -> str:
    if not _MIXTURE.search(word):
        return word
    tables = map(_respelling, _SCRIPTS)
    spellings = [each for table in tables if table.is_in_script(each := word.translate(table))]
    return min(spellings, key=lambda spelling: sum(map(ne, spelling, word)), default=word)


class _Respelling(dict[int, str]):
    """A str.translate table that works out each letter when it is first met."""

    def __init__(self, script: str) -> None:
        self.is_in_script = pattern(rf"\p{{{script}}}+").fullmatch
        self._is_latin = script == "Latin"

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if self.is_in_script(letter) or not (near := _confusables(letter)):
            return letter
        # The list pairs each letter with one model, which has the others: Cyrillic І, l and I.
        family = {*near, *(other for each in near for other in _confusables(each))}
        if self._is_latin:
            family = set(filter(_is_plain, map(plain_letter, family)))
        twins = [each for each in family if self.is_in_script(each)]
        self[code] = min(
            twins, key=lambda each: (each.isupper() != letter.isupper(), each), default=letter
        )
        return self[code]


_respelling = cache(_Respelling)


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalpha()


def _confusables(character: str) -> list[str]:
    # Loaded here because that takes 30 ms, and few messages need it.
    from confusable_homoglyphs.confusables import is_confusable

    found = is_confusable(character) or [{"homoglyphs": []}]
    return [each["c"] for each in found[0]["homoglyphs"] if len(each["c"]) == 1]


def without_stray_marks(text: str) -> str:
    """Latin letters and gaps keep only the marks that some Latin letter is made with."""
    marks = pattern(r"(?<![^\p{Latin}\0-\x7f])\p{M}++")
    return marks.sub(lambda run: "".join(filter(_latin_accents().__contains__, run[0])), text)


@cache
def _latin_accents() -> set[str]:
    letters = "".join(map(chr, [*range(0xC0, 0x250), *range(0x1E00, 0x1F00)]))
    return set(pattern(r"\p{M}").findall(normalize("NFD", letters)))
