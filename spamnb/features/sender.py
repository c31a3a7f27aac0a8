"""How the sender's names and links relate to each other. What that means is left to learning."""

import re

from spamnb import limits
from spamnb.features.domains import registered_domain
from spamnb.mail.addresses import first_mailbox
from spamnb.mail.links import Link
from spamnb.mail.message import Headers
from spamnb.mail.shown import Body

_DOMAIN = re.compile(r"@([\w.-]{1,255}+)")
_SIGNER = re.compile(r"[ ;]d=([\w.-]{1,255}+)")
_LINK_HOST = re.compile(r"\s*+(?:https?:)?//([^/?#\\@]{0,500}+@)?([^/?#\\:\s]{1,255}+)")
_NAMED_HOST = re.compile(r"(?:https?://|www\.|@)((?:[\w-]{1,63}+\.){1,8}[a-z]{2,20}+)")
_BESIDE_FROM = ("return-path", "message-id", "reply-to")
# Signed by From's domain and linking to it, as newsletters and receipts are.
FROM_OWN_DOMAIN = frozenset(("relation:signer=same", "relation:links=same"))


def sender_features(headers: Headers, body: Body, results: dict[str, str]) -> list[str]:
    """`results` are those of the receiving server's checks."""
    name, address = first_mailbox(headers.get("from", ""))
    domain = registered_domain(address.rpartition("@")[2])
    signers = _SIGNER.findall(headers.get("dkim-signature", "")[: limits.ROUTE_CHARS].lower())
    if results.get("dkim", "pass") != "pass":  # anyone can write a signature that doesn't verify
        signers = []
    hosts = [_match_host(link.target) for link in body.links]
    linked = {host[2] for host in hosts if host}
    linked.update(_host_of(link.destination) for link in body.links if link.destination)
    relations = {
        "signer": _relation(domain, signers),
        "links": _relation(domain, list(linked)),
        **{key: _relation(domain, _domains(headers, key)) for key in _BESIDE_FROM},
        "name": _name_relation(name.lower(), domain),
        "tld": domain.rpartition(".")[2] or "absent",
        "to": _recipient_relation(headers, address),
        "link-count": _magnitude(len(body.links)),
        "link-hosts": _magnitude(len(linked)),
        "html-size": _magnitude(body.html_chars >> 10),
        **results,
    }
    found = [f"relation:{key}={value}" for key, value in relations.items()]
    if domain:
        found.append(f"relation:@{domain}")
    if headers.get("subject", "").lstrip()[:3].lower() == "re:":
        is_reply = "in-reply-to" in headers or "references" in headers
        found.append(f"relation:reply={'threaded' if is_reply else 'unthreaded'}")
    for host, link in zip(hosts, body.links, strict=True):
        if host:
            found += _link_oddities(host, link)
    return found


def _domains(headers: Headers, name: str) -> list[str]:
    return _DOMAIN.findall(headers.get(name, "")[: limits.HEADER_VALUE_CHARS].lower())


def _relation(domain: str, hosts: list[str]) -> str:
    if not hosts:
        return "absent"
    # Most are told apart without the list of suffixes.
    alike = (host for host in hosts if host.rstrip(".").endswith(domain))
    return "same" if domain in map(registered_domain, alike) else "other"


def _name_relation(name: str, domain: str) -> str:
    if not name:
        return "absent"
    if _relation(domain, _NAMED_HOST.findall(name)) == "other":
        return "other-domain"
    label = domain.partition(".")[0].replace("-", "")
    return "same" if label and label in "".join(filter(str.isalnum, name)) else "other"


def _recipient_relation(headers: Headers, sender: str) -> str:
    recipient = first_mailbox(headers.get("to", ""))[1]
    if not recipient or recipient == sender:
        return "self" if recipient else "absent"
    mailbox = recipient.partition("@")[0]
    return "in-subject" if len(mailbox) > 3 and mailbox in headers.get("subject", "") else "other"


def _match_host(address: str) -> re.Match[str] | None:
    return _LINK_HOST.match(address[:1000].lower())


def _host_of(address: str) -> str:
    host = _match_host(address)
    return host[2] if host else ""


def _link_oddities(host: re.Match[str], link: Link) -> list[str]:
    found = ["relation:link=with-user"] if host[1] else []
    if host[2][-1].isdigit():
        found.append("relation:link=number")
    elif "xn--" in host[2]:
        found.append("relation:link=punycode")
    if "." in link.text and (named := _NAMED_HOST.match(link.text[:300].lower())):
        # Anyone can claim a destination, so that isn't quite the same.
        hosts = {"same": host[2], "wrapped": _host_of(link.destination)}
        domain = registered_domain(named[1])
        alike = (name for name, each in hosts.items() if registered_domain(each) == domain)
        found.append(f"relation:link-text={next(alike, 'other')}")
    return found


def _magnitude(count: int) -> str:
    return str(1 << count.bit_length() >> 1)
