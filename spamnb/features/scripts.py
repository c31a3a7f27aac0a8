"""Normalising text beyond ASCII, so that every spelling of a word gives the same feature."""

import re
from operator import add, ne
from unicodedata import category, is_normalized, normalize

import regex

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
# Composing sorts each run of combining marks in quadratic time.
_PILED_MARKS = regex.compile(r"(\p{M}{8})\p{M}+")
# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese, Japanese and Korean. Ranges are several times quicker
# than script properties, and by then only letters are left in them.
_UNSPACED_RUN = regex.compile(
    "([\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)"
)
# A long undecodable run is most often a two-byte script under the wrong label.
_UNDECODED_RUN = re.compile(r"(\\x[0-9a-f]{2}(?:\\x[0-9a-f]{2}){3,})")
_REMEMBERED_CHARACTERS = 30_000


# Cyrillic, Greek and Armenian letters, over the Latin ones that they can't be told from.
_LOOK_ALIKES = (
    ("АВЕКМНОРСТХУЅІЈԚԜаеорсухѕіјһԁԛԝӏ", "ABEKMHOPCTXYSIJQWaeopcyxsijhdqwl"),
    ("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧαικνορυ", "ABEZHIKMNOPTYXaikvopu"),
    ("ՕՍօոսհց", "OUonuhg"),
)
_TO_LATIN = str.maketrans(*map("".join, zip(*_LOOK_ALIKES, strict=True)))
_FROM_LATIN = [str.maketrans(latin, other) for other, latin in _LOOK_ALIKES]
_SCRIPTS = [regex.compile(rf"\p{{{name}}}+") for name in ("Latin", "Cyrillic", "Greek", "Armenian")]
_OTHER = "\u0370-\u058f"
_MIXTURE = re.compile(f"[{_OTHER}](?:[a-zA-Z]|(?<=[a-zA-Z].))")


class _Folding(dict[int, str]):
    """A str.translate table that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        if len(self) > _REMEMBERED_CHARACTERS:
            self.clear()
        folded = normalize("NFKC", normalize("NFKC", chr(code)).casefold())
        self[code] = spaced = "".join(map(_spaced_character, _INVISIBLE.sub("", folded)))
        return spaced


_FOLDING = _Folding()


def normalise(text: str) -> str:
    """Fold case, width and accents' forms, drop invisible characters, and space out words."""
    if not text.isascii():
        text = _without_look_alikes(text).translate(_FOLDING)
        if not is_normalized("NFC", text):
            text = normalize("NFC", _PILED_MARKS.sub(r"\1", text))
    if not text.isascii():
        pieces = _UNSPACED_RUN.split(text)
        pieces[1::2] = [" ".join(map(add, run, run[1:])) or run for run in pieces[1::2]]
        text = " ".join(pieces)
    if "\\x" in text:
        pieces = _UNDECODED_RUN.split(text)
        pieces[1::2] = [" ".join(re.findall(".{4,8}", run)) for run in pieces[1::2]]
        text = " ".join(pieces)
    return text


def _without_look_alikes(text: str) -> str:
    if not _MIXTURE.search(text):
        return text
    return re.sub(r"[^\W\d_]++", lambda word: _in_one_script(word[0]), text)


def _in_one_script(word: str) -> str:
    """A word that mixes scripts, in whichever one can spell it with the fewest changes."""
    if not _MIXTURE.search(word):
        return word
    spellings = [
        spelling
        for table, script in zip([_TO_LATIN, *_FROM_LATIN], _SCRIPTS, strict=True)
        if script.fullmatch(spelling := word.translate(table))
    ]
    return min(spellings, key=lambda spelling: sum(map(ne, spelling, word)), default=word)


def _spaced_character(character: str) -> str:
    """Letters, marks and digits join words; a symbol or emoji is a word; the rest are gaps."""
    kind = category(character)
    if character.isascii() or kind[0] in "LMN":
        return character
    return f" {character} " if kind in ("So", "Sc") else " "
