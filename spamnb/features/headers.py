"""Features from headers.

Only the headers named here are read. Anything else may be another filter's verdict, a mail client's
flag or a date, which would teach the filter things that new mail doesn't carry.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from spamnb import limits
from spamnb.features.words import first_words, prefixed
from spamnb.mail.addresses import first_mailbox
from spamnb.mail.decoding import decode_header, redecode_header
from spamnb.mail.message import Headers

_BOUNDARY = re.compile(r'boundary\s*+=\s*+(?:"[^"]*+|[^\s;]*+)', re.I)
_SUBJECT_VERDICT = re.compile(
    r"[\[{(*]{1,9}+ ?(?:(?:possible|probable|suspected) )?"
    r"(?:spam|junk|unsure)\b[^\]})*]{0,20}+[\]})*]++",
    re.I,
)


def _text(value: str) -> str:
    return decode_header(value[: limits.HEADER_VALUE_CHARS])


def _subject(value: str) -> str:
    return _SUBJECT_VERDICT.sub(" ", _text(value))


def _domain(value: str) -> str:
    return value[: limits.HEADER_VALUE_CHARS].partition("@")[2]


def _content_type(value: str) -> str:
    return _BOUNDARY.sub("boundary", _text(value))


def _senders(value: str) -> str:
    """Who handed the message over at each hop. The receiver, queue id and date say nothing."""
    hops = value[: limits.ROUTE_CHARS].split("\n")
    return " ".join([(hop.rpartition(";")[0] or hop).partition(" by ")[0] for hop in hops])


def _signing_domains(value: str) -> str:
    return " ".join(re.findall(r"[ ;]d=([\w.-]++)", value[: limits.ROUTE_CHARS]))


def _nothing(value: str) -> str:
    return ""


_READ_WHOLE = """from to cc reply-to sender return-path list-id organization precedence importance
    x-priority x-msmail-priority x-mailer user-agent x-mimeole mime-version
    content-transfer-encoding""".split()
_PRESENCE_ONLY = """references list-unsubscribe list-unsubscribe-post auto-submitted thread-index
    content-disposition content-language x-originating-ip x-sender""".split()
_READERS: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(_READ_WHOLE, _text),
    **dict.fromkeys(_PRESENCE_ONLY, _nothing),
    "subject": _subject,
    "message-id": _domain,
    "in-reply-to": _domain,
    "content-type": _content_type,
    "received": _senders,
    "dkim-signature": _signing_domains,
}


def header_features(headers: Headers, charset: str) -> list[str]:
    """`charset` is the body's, which mail programs also take for raw bytes in headers."""
    found: list[str] = []
    for name in headers.keys() & _READERS.keys():
        value = headers[name]
        if charset and ("\\x" in value or "\x1b" in value):
            value = redecode_header(value[: limits.HEADER_VALUE_CHARS], charset)
        found += (_remembered if len(value) < _REMEMBERED_CHARS else _features)(name, value)
    return found


def _features(name: str, value: str) -> list[str]:
    budget = limits.ROUTE_WORDS if name == "received" else limits.HEADER_WORDS
    words = first_words(_READERS[name](value), budget, is_prose=name in ("subject", "from"))
    found = [f"header:{name}", *prefixed(f"{name}:", words)]
    if name == "subject":
        found += words
    elif name in ("from", "to") and (address := first_mailbox(value)[1]).isprintable() and address:
        found.append(f"{name}:{address}")
    return found


# Most short values, such as a mail program's name, come again and again.
_REMEMBERED_CHARS = 150
_remembered = lru_cache(maxsize=2048)(_features)
