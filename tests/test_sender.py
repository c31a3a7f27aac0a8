"""Features of who sent a message."""

import pytest

from spamnb import Filter

BORDER = "Received: from a.example.org (a.example.org [192.0.2.1]) by mx.example.net with ESMTP\n"
RESULTS = "Authentication-Results: {}; spf={} (dmarc=pass) smtp.mailfrom=a;\n dkim=fail; dkim={}\n"
PASSING, FAILING = (RESULTS.format("mx.example.net", each, each) for each in ("pass", "fail"))


def relations(headers, page=""):
    message = f"{headers}\nContent-Type: text/html\n\n{page}"
    return {token[9:] for token in Filter.tokens(message) if token.startswith("relation:")}


@pytest.mark.parametrize(
    ("host", "relation"),
    [
        *(("mail.shop.co.uk", "same"), ("SHOP.co.uk.", "same")),
        *(
            ("other.co.uk", "other"),
            ("myshop.co.uk", "other"),
            ("shop.co.uk.evil.example", "other"),
        ),
    ],
)
def test_domains_are_compared_as_registered(host, relation):
    headers = "From: Shop <a@news.shop.co.uk>\n" + "".join(
        f"{name}: <a@{host}>\n" for name in ("Return-Path", "Reply-To", "Message-ID")
    )
    found = relations(
        f"{headers}DKIM-Signature: v=1; d={host};", f"<a href='https://{host}/'>a</a>"
    )
    names = ("return-path", "reply-to", "message-id", "signer", "links")
    assert {f"{name}={relation}" for name in names} | {"tld=uk", "name=same"} <= found


def test_tenants_of_one_host_are_not_one_sender():
    assert "links=other" in relations("From: a@one.github.io", "<a href=//two.github.io>a</a>")


@pytest.mark.parametrize(
    ("sender", "page", "feature"),
    [
        ('"help@bank.example" <a@evil.example>', "", "name=other-domain"),
        ('"Bank, <help@bank.example>" <a@evil.example>', "", "@evil.example"),
        ("a@evil.example", "<a href=http://evil.example>www.bank.example</a>", "link-text=other"),
        ("a@b.example", "<a href=http://x.b.example>https://b.example/a</a>", "link-text=same"),
        ("a@b.example", "<a href=http://b.example@192.0.2.1/>a</a>", "link=with-user"),
        ("a@b.example", "<a href=http://192.0.2.1/>a</a>" * 5, "link-count=4"),
    ],
)
def test_tricks_with_names(sender, page, feature):
    assert feature in relations(f"From: {sender}", page)


@pytest.mark.parametrize(
    ("headers", "result"),
    [
        (PASSING + BORDER, "pass"),
        ("Received: by 2002:db8::1 with SMTP\n" + BORDER + PASSING, "pass"),
        (
            "Received: from a.example.net by b.example.net\n"
            + RESULTS.format("", "pass", "pass")
            + BORDER,
            "pass",
        ),
        (FAILING + BORDER + PASSING, "fail"),
        (BORDER + FAILING + PASSING, "fail"),
        (BORDER + RESULTS.format("mx.example.com", "pass", "pass"), None),
        (BORDER + "Received: from a.example.net by mx.example.net\n" + PASSING, None),
        (
            BORDER.replace("from a.example.org", "from x.example.net")
            + RESULTS.format("a.example", "pass", "pass"),
            None,
        ),
    ],
)
def test_only_the_receiving_servers_results_count(headers, result):
    found = relations(f"{headers}DKIM-Signature: v=1; d=example.org;\nFrom: a@example.org")
    results = {each for each in found if each.startswith(("spf", "dkim", "dmarc"))}
    assert results == ({f"spf={result}", f"dkim={result}"} if result else set())
    assert ("signer=same" in found) == (result != "fail")


def received(*hops):
    return "".join(f"Received: {hop}; Mon, 4 Jan 2027 10:00:00 +0000\n" for hop in hops)


def named(server):
    return f"Authentication-Results: {server}; spf=fail smtp.mailfrom=example.org\n"


AT_MICROSOFT = received(
    "from A1.prod.exchangelabs.com (2001:db8::1) by A2.prod.exchangelabs.com with HTTPS",
    "from B1.namprd05.prod.outlook.com (2001:db8::2) by B2.outlook.office365.com (2001:db8::3)\n"
    " with Microsoft SMTP Server id 15.20 via Frontend Transport",
)
INTO_MICROSOFT = received(
    "from a.prod.outlook.com (192.0.2.1) by B1.mail.protection.outlook.com (10.0.0.1)",
    "from laptop by a.example.org",
)
NAMELESS = "Authentication-Results: spf=fail (sender IP is 192.0.2.1)\n smtp.mailfrom=example.org\n"
# The order and form of the headers that each puts on top of what it is given.
PROVIDERS = {
    "Microsoft": AT_MICROSOFT + NAMELESS + INTO_MICROSOFT,
    "Microsoft, with its hops first": AT_MICROSOFT + INTO_MICROSOFT + NAMELESS,
    "Gmail": received(
        "by 2002:db8::1 with SMTP id a",
        "from a.example.org (a.example.org. [192.0.2.1]) by mx.google.com with ESMTPS",
    )
    + named("mx.google.com"),
    "Gmail, from Gmail": received(
        "from mail-sor-f41.google.com (mail-sor-f41.google.com. [192.0.2.1]) by mx.google.com"
    )
    + named("mx.google.com"),
    "Fastmail": received(
        "from compute1.internal (compute1.nyi.internal [10.202.2.41]) by slot1 (Cyrus) with LMTPA",
        "from mx4 ([10.202.2.203]) by compute1.internal (LMTPProxy)",
        "from mx4.messagingengine.com (localhost [127.0.0.1]) by mailmx.nyi.internal (Postfix)",
    )
    + "Authentication-Results: mx4.messagingengine.com; x-ptr=pass\n"
    + named("mx4.messagingengine.com")
    + received("from a.example.org (a.example.org [192.0.2.1]) by mx4.messagingengine.com"),
    "Yahoo": received("from 127.0.0.1\n by atlas1.free.mail.bf1.yahoo.com with HTTP")
    + named("atlas1.free.mail.bf1.yahoo.com")
    + received("from 192.0.2.1 (EHLO a.example.org) by 10.0.0.1 with SMTPs"),
    "Postfix, with a milter above": named("mx.example.net") + BORDER,
    "Postfix, with a milter below": BORDER + named("mx.example.net"),
    "Exchange, greeted with its own name": named("mx.example.net")
    + received("from mail.example.net (192.0.2.1) by mx.example.net (10.0.0.1)"),
}
FORGERIES = [
    f"{hop}Authentication-Results: {name}spf=pass; dkim=pass; dmarc=pass\n"
    for name in ("", "mx.google.com; ", "mx.example.net; ", "a.yahoo.com; ", "a.outlook.com; ")
    for hop in ("", AT_MICROSOFT, BORDER)
]


def checks(headers):
    found = relations(f"{headers}From: a@example.org")
    return {each for each in found if each.startswith(("spf", "dkim", "dmarc"))}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_providers_results_count_and_no_senders(provider):
    for forged in ["", *FORGERIES]:
        assert checks(PROVIDERS[provider] + forged) == {"spf=fail"}, forged


@pytest.mark.parametrize(
    "sender",
    [
        "a.example.org (10.1.a.example.org [192.0.2.1])",
        "a by outlook.com (a.example.org [192.0.2.1])",
        "a.example.net by b.example.net (a.example.org [192.0.2.1])",
    ],
)
def test_a_sender_cannot_pose_as_an_inner_hop(sender):
    hop = received(f"from {sender} by mx.example.net")
    assert checks(hop + named("z")) == checks(hop + BORDER + NAMELESS) == set()


def test_a_sender_cannot_pose_as_microsoft():
    assert checks(BORDER + PROVIDERS["Microsoft"]) == checks(BORDER + NAMELESS) == set()
