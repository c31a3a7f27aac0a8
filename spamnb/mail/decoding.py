"""Transfer encodings, charsets and encoded words. Broken input yields what can be read."""

import binascii
import codecs
import re
from functools import lru_cache
from itertools import groupby

import webencodings

_NOT_BASE64 = bytes(b for b in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([b])))
_UUENCODINGS = ("x-uuencode", "uuencode", "x-uue", "uue")
# Mail uses these, but the web's list of labels bans them.
_MAIL_ONLY_CHARSETS = ("utf-7", "iso-2022-kr", "hz-gb-2312")
_WORD = r"=\?([^?\s]{1,40}+)\?([bBqQ])\?([^?]*+)\?="


def decode_transfer(data: bytes, encoding: str) -> bytes:
    """Undo a Content-Transfer-Encoding, given in lower case."""
    if "quoted-printable" in encoding:
        return binascii.a2b_qp(data)
    if "base64" in encoding:
        return _decode_base64(data)
    if encoding.strip() in _UUENCODINGS:
        return _decode_uu(data)
    return data


def decode_text(data: bytes, charset: str) -> str:
    r"""Undecodable bytes stay distinct, as `\xNN`: mail often lies about its charset."""
    text: str = webencodings.decode(data, _encoding(charset), "backslashreplace")[0]
    return text


def decode_header(value: str) -> str:
    """Decode RFC 2047 encoded words."""
    if "=?" not in value:
        return value
    return re.sub(rf"{_WORD}(?:\s*+{_WORD})*", _decode_word_run, value)


@lru_cache(maxsize=256)
def _encoding(charset: str) -> webencodings.Encoding:
    if charset in _MAIL_ONLY_CHARSETS:
        return webencodings.Encoding(charset, codecs.lookup(charset))
    known = webencodings.lookup(charset)
    # "replacement" would blank the text, and so let a sender hide it.
    return known if known and known.name != "replacement" else webencodings.UTF8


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
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )


def _decode_uu(data: bytes) -> bytes:
    lines = re.findall(rb"(?m)^[!-M][ -`]*+(?=\r?$)", data)
    # The first character gives the line's length; some encoders pad past it.
    return b"".join(binascii.a2b_uu(line[: ((line[0] - 32) * 4 + 5) // 3]) for line in lines)
