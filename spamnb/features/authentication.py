"""The SPF, DKIM and DMARC results of the server that took the message in."""

import re

from spamnb import limits
from spamnb.features.domains import registered_domain
from spamnb.mail.message import Message
from spamnb.mail.route import header_block, is_local

_FIELD = re.compile(rb"\n(received|authentication-results)[ \t]*+:(.*+(?:\n[ \t].*+)*)")
_RESULT = re.compile(r"(?:^|;)\s*+(spf|dkim|dmarc)\s*+=\s*+([a-z]{1,15}+)")
_FAILURES = ("fail", "softfail", "hardfail")
_SPF_FAILURES = {("spf", each) for each in _FAILURES}
_SIGNER = re.compile(
    r"dkim\s*+=\s*+pass\b[^;]{0,300}?header\.[di]=(?:[^\s;@]{0,99}+@)?([\w.-]{1,255}+)"
)
# Comments and quoted strings repeat what the sender said.
_REMARK = re.compile(r'"[^"]*+"|\([^()]*+\)')
_PRIVATE = re.compile(r"[^(]*+\((?:\S++ )?\[(?:10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.)")


def authentication_results(message: Message) -> dict[str, str]:
    """Each method's result. Of several signatures, one that passes is enough."""
    return _combined(_receivers_headers(message))


def has_failed(message: Message, sender: str) -> bool:
    """Whether a check speaks against the From address, and none bears it out.

    A failure counts from anyone, unless the receiving server found otherwise.
    """
    said = message.headers.get("authentication-results", "").lower().split("\n")
    said += ["spf=" + it for it in message.headers.get("received-spf", "").lower().split("\n")]
    if not any("fail" in each for each in said):
        return False
    believed = _receivers_headers(message)
    failures = {
        method: result
        for each in said
        for method, result in _results(each).items()
        if result in _FAILURES
    }
    results = failures | _combined(believed)
    if results.get("dmarc") in ("pass", *_FAILURES):
        return results["dmarc"] != "pass"
    domain = registered_domain(sender.rpartition("@")[2])
    signers = _SIGNER.findall(_REMARK.sub(" ", ";".join(believed)))
    if domain in map(registered_domain, signers):
        return False
    spf = results.get("spf")  # mailing lists pass it, and break signatures
    return spf in _FAILURES or (spf != "pass" and results.get("dkim") in _FAILURES)


def _receivers_headers(message: Message) -> list[str]:
    """The Authentication-Results that the receiving server wrote, from the top.

    A sender can write such headers too, but only below the receiving server's. Many servers put
    theirs just under their Received line, so one header there counts, if it bears their name.
    """
    if "authentication-results" not in message.headers:
        return []
    found: list[str] = []
    border = None
    for name, folded in _FIELD.findall(header_block(message.data))[: limits.HOPS]:
        value = b" ".join(folded[: limits.ROUTE_CHARS].split())
        if name != b"received":
            text = value.decode("latin-1")
            if border is None or border == _domain_of(text):
                found += [text] if _results(text) else []
            if border is not None:
                break
        elif not _is_internal(value):
            if border is not None or found:
                break
            border = _domain_of(value.decode("latin-1").partition(" by ")[2])
        elif border is not None:
            break
    return found


def _combined(headers: list[str]) -> dict[str, str]:
    return {
        method: result for each in reversed(headers) for method, result in _results(each).items()
    }


def _results(header: str) -> dict[str, str]:
    found = _RESULT.findall(_REMARK.sub(" ", header))
    # One good signature is enough. SPF's check of the greeting can pass while the sender's fails.
    return dict(sorted(found, key=lambda it: it == ("dkim", "pass") or it in _SPF_FAILURES))


def _is_internal(hop: bytes) -> bool:
    sender, _, receiver = hop.decode("latin-1").removeprefix("from ").partition(" by ")
    # The name in brackets is the one that the receiver looked up.
    looked_up = re.search(r"\(([\w.-]++) \[", sender)
    is_own = _domain_of(looked_up[1] if looked_up else sender) == _domain_of(receiver)
    return is_local(hop) or is_own or bool(_PRIVATE.match(sender))


def _domain_of(text: str) -> str:
    return registered_domain(re.split(r"[^\w.-]", text, maxsplit=1)[0][:255])
