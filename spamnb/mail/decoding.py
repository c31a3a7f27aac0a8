"""Transfer encodings, charsets and encoded words. Broken input yields what can be read."""

import binascii
import codecs
import encodings
import re
from contextlib import suppress
from encodings.aliases import aliases
from functools import cache
from itertools import groupby

import webencodings

from spamnb import limits
from spamnb.memo import by_text

_NOT_BASE64 = bytes(b for b in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([b])))
# Servers may add white space at the ends of lines.
_PADDED_BREAK = re.compile(rb"=[ \t][ \t]*+(?=\r?\n)")
_UUENCODINGS = ("x-uuencode", "uuencode", "x-uue", "uue")
# The web's list of labels bans the first three, and its codec for the others lacks half-width kana.
_MAIL_CHARSETS = {
    **{name: name for name in ("utf-7", "iso-2022-kr", "hz-gb-2312")},
    **dict.fromkeys(("iso-2022-jp", "csiso2022jp", "cp50220", "cp50221"), "iso2022_jp_ext"),
}
# Python has these among its codecs, but they are no charsets.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined", "charmap")
_META_CHARSET = rb"""(?i)<meta\s[^>]{0,200}?charset\s*+=\s*+["']?([\w.:-]++)"""
_SNIFFED_BYTES = 4096
_MAX_BASE64_RUNS = 100_000
_WORD = r"=\?([^?\s]{1,40}+)\?([bBqQ])\?([^?]*+)\?="


def decode_transfer(data: bytes, encoding: str) -> bytes:
    """Undo a Content-Transfer-Encoding, given in lower case."""
    if "quoted-printable" in encoding:
        return binascii.a2b_qp(_PADDED_BREAK.sub(b"=", data))
    if "base64" in encoding:
        return _decode_base64(data)
    if encoding.strip() in _UUENCODINGS:
        return _decode_uu(data)
    return data


def decode_text(data: bytes, charset: str) -> str:
    r"""Undecodable bytes stay distinct, as `\xNN`: mail often lies about its charset."""
    text: str = webencodings.decode(data, _encoding(charset), "backslashreplace")[0]
    return text


def html_charset(data: bytes) -> str:
    """The label that a page gives itself. One that can be read as ASCII isn't in UTF-16."""
    found = re.search(_META_CHARSET, data[:_SNIFFED_BYTES])
    label = found[1].decode().lower() if found else ""
    return "" if _encoding(label).name.startswith("utf-16") else label


def redecode_header(value: str, charset: str) -> str:
    """Read a value whose bytes weren't UTF-8 in this charset."""
    escaped = rb"\\x([89a-f][0-9a-f])"
    data = re.sub(escaped, lambda found: bytes.fromhex(found[1].decode()), value.encode())
    return value if _encoding(charset).name.startswith("utf-16") else decode_text(data, charset)


def decode_header(value: str) -> str:
    """Decode RFC 2047 encoded words."""
    if "=?" not in value:
        return value
    return re.sub(rf"{_WORD}(?:\s*+{_WORD})*", _decode_word_run, value)


@by_text
def _encoding(charset: str) -> webencodings.Encoding:
    """The web's meaning of a label, or else Python's."""
    known = webencodings.lookup(charset)
    # "replacement" would blank the text, and so let a sender hide it.
    if known and known.name != "replacement" and charset not in _MAIL_CHARSETS:
        return known
    if not charset:
        return webencodings.UTF8
    name = _MAIL_CHARSETS.get(charset, charset[:40].removeprefix("x-"))
    name = encodings.normalize_encoding(re.sub(r"^(?:windows|ms|cp|ibm)-?(?=\d)", "cp", name))
    # Python keeps every name that it is asked for, known or not.
    if name in _python_charsets():
        with suppress(LookupError):
            codec = codecs.lookup(name)
            if codec.name not in _NOT_CHARSETS and codec._is_text_encoding:
                return webencodings.Encoding(codec.name, codec)
    return webencodings.UTF8


@cache
def _python_charsets() -> set[str]:
    from pkgutil import iter_modules

    return {*aliases, *(module.name for module in iter_modules(encodings.__path__))}


def _decode_word_run(run: re.Match[str]) -> str:
    # Senders split characters across words, so neighbours are joined before decoding.
    words = re.findall(_WORD, run[0])
    return "".join(
        decode_text(b"".join(_word_bytes(kind, text) for _, kind, text in same), charset)
        for charset, same in groupby(words, key=lambda word: word[0].lower().partition("*")[0])
    )


def _word_bytes(kind: str, text: str) -> bytes:
    data = text.encode()
    return _decode_base64(data) if kind in "bB" else binascii.a2b_qp(data, header=True)


def _decode_base64(data: bytes) -> bytes:
    # Padding may be missing or come mid-stream, and a lone last letter holds no whole byte.
    runs = data.translate(None, _NOT_BASE64).split(b"=", _MAX_BASE64_RUNS)
    runs[-1] = runs[-1].replace(b"=", b"")
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )


def _decode_uu(data: bytes) -> bytes:
    lines = re.findall(rb"(?m)^[!-M][ -`]*+(?=\r?$)", data[: limits.PLAIN_TEXT_BYTES])
    # The first character gives the line's length; some encoders pad past it.
    return b"".join(binascii.a2b_uu(line[: ((line[0] - 32) * 4 + 5) // 3]) for line in lines)
