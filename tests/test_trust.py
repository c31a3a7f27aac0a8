"""Allowed, blocked and known senders."""

import os
import time

import pytest
from helpers import BOGOFILTER, HAM, SPAM, counts, maildir, mbox, run, write
from synthetic import message

from spamnb import Filter, SettingsError
from spamnb.engine.classifier import Rule

BORDER = b"Received: from a.example.org ([192.0.2.1]) by mx.example.net with ESMTP\n"
SENT = b"From: me@example.net\nTo: A <ADA@example.org>, me@example.net\nBcc: b@example.org\n\nhi\n"


def sent_by(sender, mail=SPAM, top=b""):
    return b"%bFrom: %b\n%b" % (top, sender.encode(), mail.partition(b"\n")[2])


@pytest.mark.parametrize(
    ("sender", "is_trusted"),
    [
        *(
            ("Ada <Ada@Example.org>", True),
            ("x@mail.bank.example", True),
            ("x@xn--bcher-kva.example", True),
        ),
        *(
            ("ada@example.org <eve@example.org>", False),
            ('"<ada@example.org>" <e@example.org>', False),
        ),
        *(
            ("ada@example.org.example", False),
            ("x@notbank.example", False),
            ("ads@bank.example", False),
        ),
        *(
            ("ada@example.org, eve@example.org", False),
            ("ada@example.org\nFrom: e@example.org", False),
        ),
    ],
)
def test_only_the_address_counts(trained, sender, is_trusted):
    lists = {
        "allow": ["ada@example.org", "@bank.example", "bücher.example"],
        "block": "ads@bank.example",
    }
    assert (Filter(**lists).classify(sent_by(sender)).verdict == "ham") == is_trusted


def test_every_interface_gives_the_reason(trained, tmp_path):
    write(
        tmp_path / "home/.config/spamnb.toml",
        b'allow = ["a@example.org"]\nblock = ["spam.example"]',
    )
    allowed, blocked = sent_by("a@example.org"), sent_by("b@spam.example", HAM)
    out = run("filter", "--spam-headers", input=allowed).stdout
    assert out.startswith(b"X-Spamnb: Ham;") and b"allow list" in out and b"No, score=0.0" in out
    assert b"block list" in run("explain", input=blocked).stdout.splitlines()[0]
    assert b"Yes, score=5.0" in run("filter", "--spam-headers", input=blocked).stdout
    (
        run("-u", program=BOGOFILTER, input=allowed, status=1),
        run("-u", program=BOGOFILTER, input=blocked),
    )
    marked = [run("filter", input=mail).stdout for mail in (blocked, allowed)]
    run(
        "retrain",
        "--spam",
        maildir(tmp_path / "a", marked[:1]),
        "--ham",
        maildir(tmp_path / "b", marked[1:], age_days=0),
    )
    assert counts(trained) == (60, 60)


@pytest.mark.parametrize(
    "entry",
    [
        *("", "a b", "A <a@example.org>", "a@", 7, "a*@a.org", "*a@a.org", "*@*a.org", "?@a.org"),
        *("a\tb@a.org", "a\nb@a.org", "a\xa0b@a.org", "a\udcff@a.org", "é..org"),
    ],
)
def test_a_bad_entry_is_named(db, entry):
    with pytest.raises(SettingsError, match="allow must be addresses"):
        Filter(allow=[entry])


@pytest.mark.parametrize(
    ("results", "is_trusted"),
    [
        (b"Authentication-Results: mx.example.net; dmarc=fail\n" + BORDER, False),
        (
            b"Authentication-Results: mx.example.net; dmarc=fail\n"
            + BORDER
            + b"Authentication-Results: mx.example.net; dmarc=pass\n",
            False,
        ),
        (
            b"Authentication-Results: mx.example.net; dmarc=pass\n"
            + BORDER
            + b"Authentication-Results: old.example; dmarc=fail\n",
            True,
        ),
    ],
)
def test_a_failed_dmarc_check_ends_trust(trained, results, is_trusted):
    result = Filter(allow="example.org").classify(sent_by("a@example.org", top=results))
    assert result.is_override == is_trusted


@pytest.mark.parametrize("verb", ["train", "retrain"])
def test_correspondents_are_trusted_until_marked_as_spam(trained, tmp_path, verb):
    def trusted(spamnb=trained):
        names = ("ada@example.org", "b@example.org", "me@example.net", "eve@example.org")
        return [spamnb.classify(sent_by(name)).verdict == "ham" for name in names]

    away = b"Auto-Submitted: auto-replied\nFrom: me@example.net\nTo: eve@example.org\n\naway\n"
    box = write(tmp_path / "Sent", mbox([SENT, away]))
    run(verb, "--sent", box)
    assert trusted() == [True, True, False, False] and counts(trained) == (60, 60)
    trained.learn(unwanted := sent_by("ada@example.org", message("spam", 1)), "spam")
    run(verb, "--sent", box), run("retrain", "--rebuild", "--sent", box)
    assert trusted() == [False, True, False, False]
    (
        run("import", "--db", tmp_path / "copy", input=run("export").stdout),
        run("backup", tmp_path / "b"),
    )
    assert trusted(Filter(tmp_path / "copy")) == trusted(Filter(tmp_path / "b")) == trusted()
    assert trusted(trained.for_user("other")) == [False] * 4
    trained.forget(unwanted)
    assert trusted() == [True, True, False, False]


@pytest.mark.parametrize("rest", ["", " <>", ' <"e vil"@e.example>'])
def test_only_an_unambiguous_sender_is_trusted(rest):
    result = Filter(":memory:", allow="example.org").classify(f"From: ada@example.org{rest}\n\nhi")
    assert result.verdict == ("unsure" if rest else "ham")


def test_pruning_does_not_bring_trust_back(trained, tmp_path):
    address = "a" * 50 + "@example.org"
    trained.train(sent=write(tmp_path / "sent", SENT.replace(b"ADA@example.org", address.encode())))
    trained.train(maildir(tmp_path / "junk", [unwanted := sent_by(address)], age_days=99))
    assert trained.prune(days=50, floor=0)["spam"] == 1
    run("import", "--db", tmp_path / "copy", input=run("export").stdout)
    later = sent_by(address, message("spam", 1))
    assert (
        trained.classify(later).verdict
        == Filter(tmp_path / "copy").classify(later).verdict
        == "spam"
    )
    trained.forget(unwanted)
    assert trained.classify(later).verdict == "ham"


@pytest.mark.parametrize(
    "top",
    [
        b"Content-Type: multipart/report; report-type=disposition-notification; boundary=b\n",
        b"Content-Type: text/calendar; method=REPLY\n",
        b"Precedence: auto_reply\n",
        b"X-Autoreply: yes\n",
        b"Subject: Unsubscribe me\n",
        b"Resent-From: me@example.net\n",
        b"Subject: Re: unsubscribe_8f3a\n",
        b"Subject: Not read: Offers\n",
        b"Subject: Automatic reply: Offers\n",
        b"X-Auto-Response-Suppress: DR, OOF, AutoReply\n",
        b"Content-Type: text/calendar; method=COUNTER\n",
    ],
)
def test_what_a_program_sent_earns_no_trust(trained, tmp_path, top):
    assert trained.train(sent=write(tmp_path / "sent", top + SENT)).correspondents == 0


@pytest.mark.parametrize(
    ("results", "is_trusted"),
    [
        (b"spf=fail; dkim=none; dmarc=none", False),
        (b"spf=softfail", False),
        (b"spf=pass smtp.helo=a.example; spf=fail smtp.mailfrom=example.org", False),
        (b"x\nReceived-SPF: Pass (helo)\nReceived-SPF: Fail (mailfrom)", False),
        (b"spf=none; dkim=fail", False),
        (b"spf=fail; dkim=pass header.d=other.example", False),
        (b"x\nReceived-SPF: Fail (mailfrom)", False),
        (b"spf=fail; dkim=pass header.d=mail.example.org", True),
        (b"spf=fail; dmarc=pass", True),
        (b"spf=pass; dkim=fail", True),
    ],
)
def test_other_failed_checks_end_trust(trained, results, is_trusted):
    top = b"Authentication-Results: mx.example.net; %b\n" % results + BORDER
    result = Filter(allow="example.org").classify(sent_by("a@example.org", top=top))
    assert result.is_override == is_trusted


@pytest.mark.parametrize(
    "entry", ["bad.example", "*@*.bad.example", "*.bad.example.", "@bad.example"]
)
@pytest.mark.parametrize(
    ("sender", "is_blocked"),
    [
        ("A <a@x.bad.example.>", True),
        ("a@example.org, b@x.bad.example", True),
        ("<b@x.bad.example> <a@example.org>", True),
        ('"a b"@x.bad.example', True),
        ("A <a @ x.bad.example", True),
        ('"A <a@x.bad.example>"', True),
        ("A (a@x.bad.example)", True),
        (r'"A \" B" <a@x.bad.example>, "C" <c@example.org>', True),
        ("a@x.bad(c).example", True),
        pytest.param("A" * 9000 + " <a@x.bad.example>", True, id="long"),
        ("=?utf-8?q?a=40x.bad.example?=", True),
        ("a@example.org\nFrom: b@x.bad.example", True),
        ('"a@x.bad.example" <a@example.org>', False),
        ("a@x.bad.example via list <list@example.org>", False),
    ],
)
def test_an_irregular_from_is_still_blocked(entry, sender, is_blocked):
    result = Filter(":memory:", block=entry).classify(sent_by(sender, HAM))
    assert (result.verdict == "spam") == is_blocked


def test_gtube_is_spam_from_anyone(db):
    gtube = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
    spamnb = Filter(allow="example.org")
    assert spamnb.filter(HAM + gtube).startswith(b"X-Spamnb: Spam")
    assert spamnb.classify(HAM + b"> " + gtube).verdict == "ham"


def test_a_setting_below_an_account_is_explained(db, tmp_path):
    text = b'[[imap]]\nhost = "h"\nuser = "u"\npassword_command = "c"\nallow = ["a.example"]'
    with pytest.raises(SettingsError, match=r"move its line above \[\[imap"):
        Filter(config=write(tmp_path / "c", text))


def verdict_on(spamnb, label, sender="shop@example.com", top=b""):
    """On new mail that looks like `label`."""
    return spamnb.classify(sent_by(sender, message(label, 7777), top)).verdict


def mark(spamnb, number, label, looks="ham", sender="shop@example.com", top=b""):
    spamnb.learn(mail := sent_by(sender, message(looks, 5000 + number), top), label)
    return mail


def test_a_senders_last_word(trained, tmp_path):
    mark(trained, 0, "spam")
    assert verdict_on(trained, "ham") != "spam"
    second = mark(trained, 1, "spam")
    out = run("filter", input=(later := sent_by("shop@example.com", HAM))).stdout
    assert out.startswith(b"X-Spamnb: Spam") and b"twice running" in out.partition(b"\n")[0]
    assert all(b"twice running" in run(it, input=later).stdout for it in ("history", "explain"))
    trained.train(ham=maildir(tmp_path / "old", [sent_by("shop@example.com", message("ham", 1))]))
    trained.prune(keep=0, floor=0), run("import", "--replace", input=run("export").stdout)
    assert verdict_on(trained, "ham") == "spam"
    trained.forget(second)
    assert verdict_on(trained, "ham") != "spam"


def test_a_rescue_holds_until_the_next_mark(trained):
    for number in range(3):
        mark(trained, number, "spam", "spam")
    mark(trained, 3, "ham")
    assert verdict_on(trained, "spam") == "ham"
    mark(trained, 4, "spam", "spam")
    assert verdict_on(trained, "spam") == "spam" and verdict_on(trained, "ham") != "spam"


def test_ham_between_two_marks_breaks_the_run(trained, tmp_path):
    mark(trained, 0, "spam", "spam")
    receipt = write(maildir(tmp_path / "box") / "cur" / "a:2,S", sent_by("shop@example.com", HAM))
    os.utime(receipt, (now := time.time(), now)), trained.train(ham=tmp_path / "box")
    mark(trained, 1, "spam", "spam")
    assert verdict_on(trained, "ham") == "ham"


def test_who_has_only_sent_ham_is_never_filed_away(trained, tmp_path):
    untidy = [sent_by("shop@example.com", HAM), sent_by("spammer@example.com", SPAM)]
    trained.train(ham=maildir(tmp_path / "box", untidy))
    assert verdict_on(trained, "spam") == "ham" == verdict_on(trained.for_user("ann"), "spam")
    assert verdict_on(trained, "spam", "spammer@example.com") != "ham"
    mark(ann := trained.for_user("ann"), 0, "spam", "spam")
    assert (verdict_on(trained, "spam"), verdict_on(ann, "spam")) == ("ham", "spam")


FAILED = b"Authentication-Results: mx.example.net; dmarc=fail\n" + BORDER


def test_forged_mail_neither_gets_nor_gives_a_last_word(trained):
    mark(trained, 0, "ham")
    for number in (1, 2):
        mark(trained, number, "spam", "spam", top=FAILED)
    assert (verdict_on(trained, "spam", top=FAILED), verdict_on(trained, "spam")) == ("spam", "ham")


@pytest.mark.parametrize("address", ["reader@example.net", "me@example.net", "login@example.net"])
def test_ones_own_addresses_have_no_last_word(trained, tmp_path, address):
    trained.train(sent=write(tmp_path / "sent", SENT))
    spamnb = Filter(imap=[{"host": "h", "user": "login@example.net", "password_command": "x"}])
    mark(spamnb, 0, "ham", sender=address)
    assert verdict_on(spamnb, "spam", address) == "spam"
    for number in (1, 2):
        mark(spamnb, number, "spam", "spam", address)
    assert verdict_on(spamnb, "ham", address) == "ham"


def test_spam_through_a_list_does_not_silence_its_members(trained):
    def posted(label, number):
        _, _, rest = message(label, number).partition(b"\nTo:")
        head = b'From: "A via List" <list@example.com>\nList-Post: <mailto:list@example.com>'
        return head + b"\nTo:" + rest

    for number in (700, 701):
        trained.learn(posted("spam", number), "spam")
    assert trained.classify(posted("ham", 702)).verdict != "spam"
    assert trained.classify(posted("spam", 700)).verdict == "spam"


def test_a_marked_message_is_spam_whatever_its_words(trained):
    mail = message("ham", 7000).replace(b"@example.org", b"@example.com")
    trained.learn(mail, "spam")
    assert trained.classify(mail).reason == Rule.MARKED_SPAM
