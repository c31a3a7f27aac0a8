"""The SPF, DKIM and DMARC results of the server that took the message in."""

import re

from spamnb import limits
from spamnb.features.domains import registered_domain
from spamnb.mail.message import Message
from spamnb.mail.route import header_block, is_local

_FIELD = re.compile(rb"\n(received|authentication-results)[ \t]*+:(.*+(?:\n[ \t].*+)*)")
_RESULT = re.compile(r"(?:^|;)\s*+(spf|dkim|dmarc)\s*+=\s*+([a-z]{1,15}+)")
# Comments and quoted strings repeat what the sender said.
_REMARK = re.compile(r'"[^"]*+"|\([^()]*+\)')
_PRIVATE = re.compile(r"[^(]*+\((?:\S++ )?\[(?:10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.)")


def authentication_results(message: Message) -> dict[str, str]:
    """Each method's result. Of several signatures, one that passes is enough.

    A sender can write such headers too, but only below the receiving server's. Many servers put
    theirs just under their Received line, so one header there counts, if it bears their name.
    """
    if "authentication-results" not in message.headers:
        return {}
    results: dict[str, str] = {}
    border = None
    for name, folded in _FIELD.findall(header_block(message.data))[: limits.HOPS]:
        value = b" ".join(folded[: limits.ROUTE_CHARS].split())
        if name != b"received":
            text = value.decode("latin-1")
            if border is None or border == _domain_of(text):
                results = _results(text) | results
            if border is not None:
                break
        elif not _is_internal(value):
            if border is not None or results:
                break
            border = _domain_of(value.decode("latin-1").partition(" by ")[2])
        elif border is not None:
            break
    return results


def _results(header: str) -> dict[str, str]:
    found = _RESULT.findall(_REMARK.sub(" ", header))
    return dict(sorted(found, key=lambda result: result[1] == "pass"))


def _is_internal(hop: bytes) -> bool:
    sender, _, receiver = hop.decode("latin-1").removeprefix("from ").partition(" by ")
    # The name in brackets is the one that the receiver looked up.
    looked_up = re.search(r"\(([\w.-]++) \[", sender)
    is_own = _domain_of(looked_up[1] if looked_up else sender) == _domain_of(receiver)
    return is_local(hop) or is_own or bool(_PRIVATE.match(sender))


def _domain_of(text: str) -> str:
    return registered_domain(re.split(r"[^\w.-]", text, maxsplit=1)[0][:255])
