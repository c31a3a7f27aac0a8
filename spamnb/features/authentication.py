"""The SPF, DKIM and DMARC results of the server that took the message in."""

import re

from spamnb import limits
from spamnb.features.domains import registered_domain
from spamnb.mail.message import Message
from spamnb.mail.route import hop_of, is_local

_RESULTS = "authentication-results"
# Its many hops go by these names, and it may list them all above its results.
_MICROSOFT = ("outlook.com", "office365.com", "exchangelabs.com", "office365.us", "outlook.cn")
_RESULT = re.compile(r"(?:^|;)\s*+(spf|dkim|dmarc)\s*+=\s*+([a-z]{1,15}+)")
_FAILURES = ("fail", "softfail", "hardfail")
_SPF_FAILURES = {("spf", each) for each in _FAILURES}
_SIGNER = re.compile(
    r"dkim\s*+=\s*+pass\b[^;]{0,300}?header\.[di]=(?:[^\s;@]{0,99}+@)?([\w.-]{1,255}+)"
)
# Comments and quoted strings repeat what the sender said.
_REMARK = re.compile(r'"[^"]*+"|\([^()]*+\)')
_PRIVATE = re.compile(
    r"[^(]*+\((?:\S++ (?=\[))?\[?(?:10|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.[\d.]++[\])]"
)
_LOOKED_UP = re.compile(r"[^(]*+\(([\w.-]++) \[")
_HOST = re.compile(r"[\w.-]{0,255}+")


class Authentication:
    """`results` has each method's. Of several signatures, one that passes is enough."""

    def __init__(self, message: Message) -> None:
        self._headers = message.headers
        self._believed = _receivers_headers(message) if _RESULTS in message.headers else []
        self.results: dict[str, str] = {}
        for header in reversed(self._believed):
            self.results |= _results(header)

    def has_failed(self, sender: str) -> bool:
        """Whether a check speaks against the From address, and none bears it out.

        A failure counts from anyone, unless the receiving server found otherwise.
        """
        said, spf = (self._headers.get(name, "").lower() for name in (_RESULTS, "received-spf"))
        if "fail" not in said and "fail" not in spf:
            return False
        failures = {
            method: result
            for header in [*said.split("\n"), *(f"spf={each}" for each in spf.split("\n"))]
            for method, result in _results(header).items()
            if result in _FAILURES
        }
        results = failures | self.results
        if results.get("dmarc") in ("pass", *_FAILURES):
            return results["dmarc"] != "pass"
        domain = registered_domain(sender.rpartition("@")[2])
        signers = _SIGNER.findall(_REMARK.sub(" ", ";".join(self._believed)))
        if domain in map(registered_domain, signers):
            return False
        if results.get("spf") == "pass":  # mailing lists pass it, and break signatures
            return False
        return results.get("spf") in _FAILURES or results.get("dkim") in _FAILURES


def _receivers_headers(message: Message) -> list[str]:
    """The Authentication-Results that the receiving server wrote, from the top.

    A sender can write such headers too, but only below the receiving server's. Many servers put
    theirs just under their Received line, so one header there counts, if it bears their name.
    """
    trace = [(name, value) for name, value in message.fields if name in ("received", _RESULTS)]
    found: list[str] = []
    receiver, is_border = None, False
    for name, value in trace[: limits.HOPS]:
        if name == _RESULTS:
            header = value[: limits.ROUTE_CHARS].lower().strip()
            if receiver == _domain_of(header):
                return [*found, header]
            if is_border:
                break
            found.append(header)
        elif is_border:
            break
        elif is_local(hop := hop_of(value)):
            receiver = None
        else:
            sender, _, rest = hop.removeprefix("from ").partition(" by ")
            # A sender can put the word in its greeting, and so pose as the receiver.
            receiver = None if " by " in rest else _domain_of(rest)
            is_border = receiver is None or not _is_internal(sender, receiver)
            if is_border and any(map(_RESULT.search, found)):
                break
            if receiver in _MICROSOFT:
                return found or _microsofts_header(message)
    return found


def _microsofts_header(message: Message) -> list[str]:
    """It names no server, and is the topmost: Microsoft renames those that came with a message."""
    header = message.headers[_RESULTS][: limits.ROUTE_CHARS].partition("\n")[0].lower().strip()
    return [header] if _RESULT.match(header) else []


def _results(header: str) -> dict[str, str]:
    found = _RESULT.findall(_REMARK.sub(" ", header))
    # One good signature is enough. SPF's check of the greeting can pass while the sender's fails.
    return dict(sorted(found, key=lambda it: it == ("dkim", "pass") or it in _SPF_FAILURES))


def _is_internal(sender: str, receiver: str) -> bool:
    """The name before the brackets is the sender's own claim, so it counts only without them."""
    if looked_up := _LOOKED_UP.match(sender):
        name = looked_up[1]
    else:
        name = "" if "(" in sender else sender
    return bool(_PRIVATE.match(sender)) or (bool(name) and _domain_of(name) == receiver)


def _domain_of(text: str) -> str:
    host = _HOST.match(text)
    return registered_domain(host[0]) if host else ""
