"""Features of plain text. It has few words, so their shapes and stems count as well."""

import re
from unicodedata import normalize

from spamnb import limits
from spamnb.features.words import Words, prefixed, punctuation

# Taking every piece of a word ranks worse, since long words then outvote the rest.
_STEM_CHARS = 4
_SHAPED_CHARS = 3000
_LONGEST_NUMBER = 12
_DIGITS = re.compile(r"\d++")
_MIXED = re.compile(r"\d[a-z]|[a-z]\d")
_LINK = re.compile(r"://|www\.|\w\.(?:com|net|org|info|biz|co|ly|me|io)\b")
_CURRENCY = re.compile(r"[$¢-¥₠-⃀]")


def text_features(text: str) -> set[str]:
    text = normalize("NFC", text[: limits.PLAIN_TEXT_BYTES]).strip().replace("\r\n", "\n")
    words = Words(text)
    opening, closing = words.first(limits.OPENING_WORDS), words.last(limits.CLOSING_WORDS)
    found = {*opening, *closing, *prefixed("mark:", punctuation(text, limits.MARKS))}
    found.update([f"stem:{word[:_STEM_CHARS]}" for word in opening if len(word) >= _STEM_CHARS])
    found.update(prefixed("shape:", _shapes(text[:_SHAPED_CHARS])))
    return found


def _shapes(text: str) -> list[str]:
    numbers, lower = _DIGITS.findall(text), text.lower()
    digits = sum(map(len, numbers))
    shapes = [f"number={min(len(each), _LONGEST_NUMBER)}" for each in numbers]
    shapes += (f"digits>={1 << n}" for n in range(digits.bit_length()))
    shapes.append(f"length={(len(text) ** 2).bit_length()}")
    shapes.append(f"capitals={sum(map(str.isupper, text.split())).bit_length()}")
    patterns = {"link": _LINK, "currency": _CURRENCY, "mixed": _MIXED}
    return shapes + [name for name, pattern in patterns.items() if pattern.search(lower)]
