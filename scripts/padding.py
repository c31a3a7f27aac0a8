"""Spam in disguises that cost a sender nothing, and spam that an honest person forwards."""

import base64
import email
import random
import re
from collections.abc import Callable
from html import escape
from pathlib import Path

from common import Corpus

WORDS = 400
_PLAIN, _HTML = b"Content-Type: text/plain\n\n", b"Content-Type: text/html\n\n"
# From a message's body, as a MIME part, and some prose, to a new body.
Disguise = Callable[[bytes, str], bytes]


def _multipart(kind: str, *parts: bytes) -> bytes:
    head = f"Content-Type: multipart/{kind}; boundary=padded\n".encode()
    return b"\n--padded\n".join([head, *parts]) + b"\n--padded--\n"


def _markup(template: str) -> Disguise:
    def disguise(body: bytes, prose: str) -> bytes:
        return _multipart("mixed", _HTML + template.replace("%", escape(prose)).encode(), body)

    return disguise


def _as_alternative(body: bytes, prose: str) -> bytes:
    return _multipart("alternative", _PLAIN + prose.encode(), body)


UNSEEN: dict[str, Disguise] = {
    "display: none": _markup('<div style="display:none">%</div>'),
    "a style sheet": _markup("<style>#a p{font-size:0}</style><div id=a><p>%</div>"),
    "off screen": _markup('<p style="position:absolute;left:-999em">%</p>'),
    "clipped": _markup('<div style="max-height:0;overflow:hidden">%</div>'),
    "the background's colour": _markup('<div style="background:navy;color:#000081">%</div>'),
    "a comment": _markup("<!-- % -->"),
    "the plain alternative": _as_alternative,
    "a text attachment": lambda body, prose: _multipart(
        "mixed", b"Content-Disposition: attachment\n" + _PLAIN + prose.encode(), body
    ),
    "a data: URI": lambda body, prose: _markup(
        f'<img src="data:image/png;base64,{base64.b64encode(prose.encode() * 200).decode()}">'
    )(body, ""),
    "500 empty parts": lambda body, _: _multipart("mixed", *[_PLAIN] * 500, body),
    "1,000 junk headers": lambda body, prose: b"X-Junk: %b\n" % prose[:300].encode() * 1000 + body,
}
VISIBLE: dict[str, Disguise] = {
    "prose before": lambda body, prose: _multipart("mixed", _PLAIN + prose.encode(), body),
    "prose after": lambda body, prose: _multipart("mixed", body, _PLAIN + prose.encode()),
}


def prose_from(corpus: Corpus, count: int) -> list[str]:
    """Runs of words from a corpus's ham, without what it quotes."""
    hams = [path for is_spam, path in corpus if not is_spam]
    random.Random(0).shuffle(hams)
    words: list[str] = []
    for path in hams:
        for part in email.message_from_bytes(Path(path).read_bytes()).walk():
            text = part.get_payload(decode=True)
            if part.get_content_type() == "text/plain" and isinstance(text, bytes):
                words += re.sub(r"(?m)^>.*", "", text.decode("ascii", "ignore")).split()
        if len(words) >= count * WORDS:
            break
    return [" ".join(words[start : start + WORDS]) for start in range(0, count * WORDS, WORDS)]


def disguised(spam: bytes, disguise: Disguise, prose: str) -> bytes:
    head, body = _split(spam)
    return head + disguise(body, prose)


def forwarded(spam: bytes, ham: bytes, inline: bool) -> bytes:
    """One line from the ham's sender, with the spam attached or quoted under it."""
    head = re.sub(rb"(?im)^subject:.*\n(?:[ \t].*\n)*", b"", _split(ham)[0])
    head += b"Subject: Fwd: is this real?\n"
    line = b"Got this today. Do you think it is genuine?\n"
    spam = spam.replace(b"\r\n", b"\n")
    if inline:
        return head + _PLAIN + line + (b"\n" + spam.partition(b"\n\n")[2]).replace(b"\n", b"\n> ")
    return head + _multipart("mixed", _PLAIN + line, b"Content-Type: message/rfc822\n\n" + spam)


def _split(data: bytes) -> tuple[bytes, bytes]:
    """The header lines that say nothing of the content, and the rest as a MIME part."""
    head, _, body = data.replace(b"\r\n", b"\n").partition(b"\n\n")
    fields = re.findall(rb".+\n(?:[ \t].*\n)*", head + b"\n")
    content = [field for field in fields if field.lower().startswith(b"content-")]
    return b"".join(f for f in fields if f not in content), b"".join(content) + b"\n" + body
