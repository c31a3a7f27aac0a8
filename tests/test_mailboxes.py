import gzip
import os

import pytest
from helpers import HAM, SPAM, counts, json_lines, maildir, mbox, run, write
from synthetic import message, messages

from spamnb import MailboxError
from spamnb.sources.folders import is_not_ham

FROM_LINE = b"From a@example.org Mon Mar  3 09:00:00 2025\n"
TRICKY = message("spam", 1, "From here on\n\nFrom Russia with love\nYear: 1963\n>From quoted\n")
THREE = [TRICKY, *messages("spam", 2, start=2)]


def emlx(mail, flags=1):
    plist = f"<?xml?><plist><dict><key>flags</key><integer>{flags}</integer></dict></plist>"
    return b"%-10d\n%b%b" % (len(mail), mail, plist.encode())


def with_length(mail):
    return b"Content-Length: %d\n%b" % (len(mail.partition(b"\n\n")[2]), mail)


FORMATS = {
    "mboxo": mbox(THREE),
    "mboxrd": mbox(mail.replace(b"\n>From", b"\n>>From") for mail in THREE),
    "unquoted": b"".join(FROM_LINE + mail + b"\n" for mail in THREE),
    "no blank lines": b"".join(FROM_LINE + mail for mail in THREE),
    "crlf": mbox(THREE).replace(b"\n", b"\r\n"),
    "bom": b"\xef\xbb\xbf\n" + mbox(THREE),
    "gzip": gzip.compress(mbox(THREE)),
    "thunderbird": b"".join(b"From - \r\nX-Mozilla-Status: 0001\r\n" + m + b"\r\n" for m in THREE),
    "takeout": b"".join(b"From 17@xxx Mon Mar 03 09:00:00 +0000 2025\n" + m + b"\n" for m in THREE),
    "bare sender": b"".join(b"From MAILER-DAEMON\n" + mail + b"\n" for mail in THREE),
    "no sender": b"".join(b"From \r\n" + mail + b"\r\n" for mail in THREE),
    "other date": b"".join(b"From a@b Mon, 5 Jan 2026 10:00:00 +0000\n" + m + b"\n" for m in THREE),
    "cr": mbox(THREE).replace(b"\n", b"\r"),
    "mutt": b"".join(FROM_LINE + with_length(mail) + b"\n" for mail in THREE),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_mbox_holds_the_same_messages(spamnb, tmp_path, name):
    assert spamnb.train(spam=write(tmp_path / "box", FORMATS[name])).new == 3
    assert [spamnb.learn(mail, "spam") for mail in THREE] == ["known"] * 3
    assert b"0 new, 3 already known" in run("train", "--spam", "-", input=FORMATS[name]).stdout


def test_content_length_protects_a_quoted_mailbox(spamnb, tmp_path):
    forward = with_length(message("spam", 1, "\n" + FROM_LINE.decode() + "To: someone\n\nhello\n"))
    assert (
        spamnb.train(spam=write(tmp_path / "box", FROM_LINE + forward + b"\n" + mbox([HAM]))).new
        == 2
    )


@pytest.mark.parametrize(
    "text",
    [
        f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nFrom: dev@example.org",
        "From Wikipedia:\nhttps://example.org/",
        "From Bob\nPS: call me",
        "From Mon Jan 12 9:00 the office is shut\nhttps://example.org/",
    ],
)
def test_body_text_is_not_a_second_message(trained, text):
    run("classify", input=FROM_LINE + message("ham", 900, f"\n{text}\n"), status=1)


def test_plain_text_is_the_same_inside_an_mbox(spamnb):
    spamnb.learn(b"hello\nfree\n", "spam")
    assert spamnb.learn(mbox([b"hello\nfree\n"]), "spam") == "known"


def test_mboxes_named_like_mail_servers_are_read(spamnb, tmp_path):
    (
        write(tmp_path / "lists" / "dovecot", mbox([HAM])),
        write(tmp_path / "lists/dovecot-uidlist", b"3"),
    )
    assert spamnb.train(ham=tmp_path / "lists").new == 1


def test_a_message_over_the_limit_does_not_swallow_the_next(spamnb, tmp_path):
    assert (
        spamnb.train(spam=write(tmp_path / "box", mbox([SPAM + b"x\n" * 18_000_000, HAM]))).new == 2
    )
    assert spamnb.learn(HAM, "spam") == "known"


@pytest.mark.parametrize(
    "change",
    [
        lambda mail: mail.replace(b"\n", b"\r\n"),
        lambda mail: FROM_LINE + mail + b"\n\n",
        lambda mail: b"Return-Path: <a@b>\nReceived: from a\n\tby b\nDelivered-To: c\n" + mail,
        lambda mail: mail.replace(b"\n\n", b"\nStatus: RO\nX-UID: 7\nX-TUID: abc\n\n", 1),
        lambda mail: mail.replace(b"Subject: ", b"SUBJECT:\n\t"),
    ],
)
def test_a_message_stays_the_same_one(spamnb, change):
    spamnb.learn(TRICKY, "spam")
    assert spamnb.learn(change(TRICKY), "spam") == "known"


@pytest.mark.parametrize("mail", [SPAM, b"free money", b" indented\nplain\n\ntext\n", b"\nblank\n"])
def test_a_message_stays_the_same_one_after_filter(spamnb, mail):
    spamnb.learn(mail, "spam")
    assert spamnb.learn(spamnb.filter(mail), "spam") == "known"


def test_a_shared_message_id_does_not_make_one_message(spamnb):
    assert [spamnb.learn(mail, "spam") for mail in (SPAM, SPAM + b"more")] == ["new", "new"]


def test_maildir_means_its_own_cur_and_new(spamnb, tmp_path):
    box = maildir(tmp_path / "box", [HAM])
    names = ["tmp/1", "cur/2:2,ST", ".Sub/cur/3", "dovecot.index", "cur/.hidden", "new/4"]
    for name, mail in zip(names, messages("ham", 6), strict=True):
        write(box / name, mail)
    summary = spamnb.train(ham=box)
    assert (summary.new, [each.reason for each in summary.skipped]) == (2, ["flagged deleted"])


def test_mh_emlx_and_loose_files(spamnb, tmp_path):
    mails = messages("spam", 8)
    files = {
        "mh/.mh_sequences": b"unseen: 1\n",
        "mh/1": mails[0],
        "mh/,2": mails[1],
        "apple/Messages/3.emlx": emlx(mails[2]),
        "apple/Messages/4.emlx": emlx(mails[3], flags=3),
        "apple/Attachments/3/a.txt": b"attached",
        "loose/a.eml": mails[4],
        "loose/b.txt": b"plain text",
        "loose/c.zip": b"PK\x03\x04 zipped",
        "loose/empty": b"",
        "bird/Inbox": b"From - \nX-Mozilla-Status: 0009\n" + mails[5] + b"\n" + mbox(mails[6:]),
        "bird/Inbox.msf": b"// index",
    }
    for name, data in files.items():
        write(tmp_path / "tree" / name, data)
    assert spamnb.train(spam=tmp_path / "tree").new == 6
    assert [n for n, mail in enumerate(mails) if spamnb.forget(mail)] == [0, 2, 4, 6, 7]


@pytest.mark.parametrize(
    "name",
    ["Spam", ".Junk", "Junk E-mail", "INBOX.junk", "Junk.mbox", "Deleted Items", "TRASH", "Drafts"]
    + ["JunkMail", "Bulk Mail", "Entw&APw-rfe", "Courrier indésirable", "Спам", "spam_2024"],
)
def test_names_that_are_not_ham(name):
    assert is_not_ham(name)


@pytest.mark.parametrize("name", ["INBOX", "spamassassin-users", "Not spam", "Robin", "Sent"])
def test_names_that_are_ham(name):
    assert not is_not_ham(name)


def test_walking_for_ham_skips_junk_and_lists_what_it_took(db, tmp_path):
    tree = tmp_path / "tree"
    maildir(tree / "INBOX", [HAM]), maildir(tree / "[Gmail]" / "Spam", [SPAM])
    write(tree / "Trash", mbox(THREE))
    labelled = [b"X-Gmail-Labels: Spam,Unread\n" + SPAM, b"X-Gmail-Labels: Inbox\n" + HAM + b"2"]
    write(tree / "All mail Including Spam and Trash.mbox", mbox(labelled))
    out = run("train", "--ham", tree).stdout.decode()
    assert f"ham  {tree}/INBOX\n" in out and f"not a ham folder: {tree}/[Gmail]/Spam\n" in out
    assert out.endswith("2 new, 0 already known, 0 relabelled, 3 skipped\n")


@pytest.mark.parametrize(("outer", "inner"), [("ham", "spam"), ("spam", "ham")])
def test_the_inner_label_holds(spamnb, tmp_path, outer, inner):
    write(tmp_path / "a" / "1.eml", HAM)
    inside = [write(tmp_path / "a/b/2.eml", SPAM).parent, write(tmp_path / "a/3.eml", TRICKY)]
    summary = spamnb.train(**{outer: tmp_path / "a", inner: inside})
    assert (spamnb.stats()[outer], spamnb.stats()[inner], summary.conflicts) == (1, 2, [])


def test_both_labels_in_one_run_count_once_as_ham(spamnb, tmp_path):
    spam, ham = maildir(tmp_path / "a", [SPAM, HAM]), maildir(tmp_path / "b", [HAM])
    for _ in range(2):
        out = run("train", "--spam", spam, "--ham", ham).stdout
        assert b"under both labels" in out and b"0 relabelled" in out
        assert counts(spamnb) == (1, 1)


def test_an_unreadable_message_is_named_and_the_run_goes_on(spamnb, tmp_path):
    box = maildir(tmp_path / "box", [SPAM])
    os.symlink("gone", box / "cur" / "0-broken")
    cut = write(tmp_path / "cut.gz", gzip.compress(mbox(messages("spam", 400)))[:-3000])
    errors = run("train", "--spam", box, "--spam", cut).stderr
    assert b"0-broken" in errors and b"cut.gz: damaged gzip" in errors
    assert counts(spamnb)[0] > 300


def test_a_missing_path_stops_everything(spamnb, db, tmp_path):
    with pytest.raises(MailboxError, match="nowhere"):
        spamnb.train(ham=maildir(tmp_path / "box", [HAM]), spam=tmp_path / "nowhere")
    assert not db.exists()


def test_a_symlink_loop_is_walked_once(spamnb, tmp_path):
    write(tmp_path / "tree" / "a" / "1.eml", HAM)
    os.symlink("..", tmp_path / "tree" / "a" / "up")
    summary = spamnb.train(ham=tmp_path / "tree")
    assert (summary.new, summary.known) == (1, 0)


def test_workers_keep_order_and_scores(trained, tmp_path):
    mails = [message(label, seed) for seed in range(100, 700) for label in ("spam", "ham")]
    expected = [trained.classify(mail).log_odds for mail in mails]
    for path in (maildir(tmp_path / "dir", mails), write(tmp_path / "box", mbox(mails))):
        assert [line["log_odds"] for line in json_lines("classify", path)] == expected
