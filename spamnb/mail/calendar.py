"""What an invitation says (RFC 5545). Calendar libraries refuse the broken files that spam has."""

import re

_FOLD = rb"\r?\n[ \t]"
# Parameters come before the value, and may hold a colon within quotation marks.
_NAMES = "summary|description|x-alt-desc|location|url"
_SHOWN = rf'(?im)^(?:{_NAMES})(?:;[^:"\n]*+(?:"[^"\n]*+"[^:"\n]*+)*)?:(.*)'


def unfolded(data: bytes) -> bytes:
    """Before decoding, since a fold may fall within a character."""
    return re.sub(_FOLD, b"", data)


def invitation_texts(calendar: str) -> list[str]:
    """Each may be plain text or HTML. What is no calendar at all is one text."""
    if not (values := re.findall(_SHOWN, calendar)) and "begin:vcalendar" not in calendar.lower():
        return [calendar]
    return [re.sub(r"\\([nN,;\\])", _unescaped, value) for value in values]


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[1] in "nN" else escape[1]
