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
