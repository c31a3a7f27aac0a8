"""The value and parameters of a Content-Type or Content-Disposition header."""

import re
from functools import lru_cache

from spamnb.mail.decoding import decode_text

_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*)"?'
# Senders leave out semicolons, so anything of this form counts.
_PARAMETER = re.compile(rf'(?<![^\s;"])([^\s;="]++)\s*+=\s*+(?:{_QUOTED}|([^\s;]*+))')
_VALUE = re.compile(r"\s*+([\w.+-]++)(?:\s*+(/)\s*+([\w.+-]++))?", re.A)
_COMMENT_NESTING = 3
_REMEMBERED_CHARS = 100


def parse_parameters(header: str) -> tuple[str, dict[str, str]]:
    """The value and the names are in lower case. The result must not be changed."""
    return (_remembered if len(header) < _REMEMBERED_CHARS else _parse)(header)


def _parse(header: str) -> tuple[str, dict[str, str]]:
    for _ in range(_COMMENT_NESTING if "(" in header else 0):
        # A bracket inside a bare value, as some boundaries have, starts no comment.
        comment = rf'({_QUOTED}|=[^\s;"(]*+\([^\s;"()]*+\)[^\s;"]++)|\([^()\\]*+(?:\\.[^()\\]*+)*\)'
        header = re.sub(comment, lambda found: found[1] or " ", header)
    value = _VALUE.match(header)
    parameters: dict[str, str] = {}
    for name, quoted, bare in _PARAMETER.findall(header):
        text = re.sub(r"\\(.)", r"\1", quoted) if "\\" in quoted else quoted or bare
        parameters.setdefault(name.lower(), text)
    if "*" in header:
        parameters |= _extended(parameters)
    return "".join(value.groups("")).lower() if value else "", parameters


def _extended(parameters: dict[str, str]) -> dict[str, str]:
    """RFC 2231: values in numbered sections, of which those with a last * are percent-encoded."""
    sections: dict[str, list[tuple[int, bool, str]]] = {}
    for name, text in parameters.items():
        if found := re.fullmatch(r"([^*]++)\*(?:(\d{1,4})(\*?))?", name):
            is_encoded = found[2] is None or bool(found[3])
            sections.setdefault(found[1], []).append((int(found[2] or 0), is_encoded, text))
    return {name: _joined(sorted(pieces)) for name, pieces in sections.items()}


def _joined(sections: list[tuple[int, bool, str]]) -> str:
    from urllib.parse import unquote_to_bytes

    charset, data = "", []
    for number, is_encoded, text in sections:
        if is_encoded and not number and text.count("'") >= 2:
            charset, _, text = text.split("'", 2)
        data.append(unquote_to_bytes(text) if is_encoded else text.encode())
    return decode_text(b"".join(data), charset.lower())


_remembered = lru_cache(maxsize=512)(_parse)
