"""What an invitation says (RFC 5545). Calendar libraries refuse the broken files that spam has."""

import re

_FOLD = rb"\r?\n[ \t]"
# Parameters come before the value, and may hold a colon within quotation marks.
_SHOWN = r'(?im)^(?:summary|description|location|url)(?:;[^:"\n]*+(?:"[^"\n]*+"[^:"\n]*+)*)?:(.*)'


def unfolded(data: bytes) -> bytes:
    """Before decoding, since a fold may fall within a character."""
    return re.sub(_FOLD, b"", data)


def invitation_text(calendar: str) -> str:
    text = "\n".join(re.findall(_SHOWN, calendar))
    return re.sub(r"\\([nN,;\\])", lambda escape: "\n" if escape[1] in "nN" else escape[1], text)
