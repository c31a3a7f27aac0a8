import base64
import bz2
import gzip
import lzma
import os
import random

import pytest
from helpers import HAM, SPAM, counts, json_lines, maildir, mbox, needs, run, write
from synthetic import message, messages

from spamnb import MailboxError
from spamnb.mail.message import parse
from spamnb.sources.flags import header_flags
from spamnb.sources.roles import role_of_folder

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
    "bzip2": bz2.compress(mbox(THREE)),
    "xz": lzma.compress(mbox(THREE)),
    "empty sender": b"".join(b"From  Tue Mar  3 10:05:00 2026\n" + m + b"\n" for m in THREE),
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
    assert summary.new == 2
    assert [os.path.basename(each.source) for each in summary.skipped] == [".Sub", "2:2,ST"]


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
    + ["JunkMail", "Bulk Mail", "Entw&APw-rfe", "Courrier indésirable", "Спам", "spam_2024"]
    + [
        "Нежелательная почта",
        "Удалённые",
        ".INBOX.Trash.old",
        "[Gmail]/Corbeille",
        "스팸함",
        "Koš",
    ],
)
def test_names_that_are_not_ham(name):
    assert role_of_folder(name) in ("junk", "trash", "drafts")


@pytest.mark.parametrize(
    "name",
    ["INBOX", "Junkers", "Robin", "Sent", "Bin Wang", "Draft contracts"],
)
def test_names_that_are_ham(name):
    assert role_of_folder(name) in (None, "sent")


@pytest.mark.parametrize(
    ("names", "role"),
    [
        (
            "Report Spam, LearnAsSpam, .sa-learn-spam, missedspam, Report phishing, Spam melden",
            "junk",
        ),
        ("Not spam, Junk/False positives, .Spam.Ham, learn-nonspam, Report Not Junk", "not junk"),
        ("Spam Training/Good, Spam Mark as good, Spam Retrain innocent", "not junk"),
        ("spamassassin-users, Phishing, Junk food", "about junk"),
        ("Spamhaus reports, Marketing Spam, Junk Supermarket", "about junk"),
    ],
)
def test_names_that_mention_spam_are_never_ham(names, role):
    assert {role_of_folder(name) for name in names.split(", ")} == {role}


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


def test_a_folder_beside_a_link_to_it_is_walked_once(spamnb, tmp_path):
    write(tmp_path / "tree" / "a" / "1.eml", HAM)
    os.symlink("a", tmp_path / "tree" / "b")
    assert len(list(spamnb.classify_paths(tmp_path / "tree"))) == 1


def test_workers_keep_order_and_scores(trained, tmp_path):
    mails = [message(label, seed) for seed in range(100, 700) for label in ("spam", "ham")]
    expected = [trained.classify(mail).log_odds for mail in mails]
    for path in (maildir(tmp_path / "dir", mails), write(tmp_path / "box", mbox(mails))):
        assert [line["log_odds"] for line in json_lines("classify", path)] == expected


def wrapped(original, kind=b"message/rfc822", top=b""):
    return (
        b"%bReceived: from localhost by mx.example.net with SpamAssassin (version 4.0.1)\n"
        b'Subject: a report\nContent-Type: multipart/mixed; boundary="Sa"\n\n'
        b"--Sa\n\nContent analysis details\n--Sa\nContent-Type: %b; x-spam-type=original\n\n"
        b"%b\n--Sa--\n" % (top, kind, original)
    )


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "report",
    [wrapped(SPAM), wrapped(SPAM, b"text/plain"), wrapped(wrapped(SPAM).replace(b"Sa", b"In"))],
)
def test_spamassassins_report_is_unwrapped(spamnb, tmp_path, report, ending):
    report = report.replace(b"\n", ending)
    assert spamnb.tokens(report) == spamnb.tokens(SPAM)
    spamnb.train(spam=maildir(tmp_path / "Junk", [report]))
    assert spamnb.learn(SPAM, "spam") == "known" and spamnb.forget(report)


def test_a_report_made_by_the_sender_is_scored_as_it_is_shown(spamnb):
    forged = wrapped(HAM, top=b"Received: from a ([192.0.2.1]) by mx with ESMTP\n")
    assert {"analysis", "subject:report"} <= set(spamnb.tokens(forged))


@pytest.mark.parametrize("method", ["gz", "bz2", "lz4", "zstd"])
def test_maildirs_that_dovecot_compressed(spamnb, public, method):
    mails = [SPAM, HAM + b"a long line of text\n" * 20_000]
    settings = f"""mail_location = maildir:{public}/box
        mail_plugins = zlib
        base_dir = {public}/run
        stats_writer_socket_path =
        plugin {{
          zlib_save = {method}
        }}"""
    public.chmod(0o777)
    options = {"program": needs("doveadm"), "env": {"USER": "a", "HOME": str(public)}}
    if os.geteuid() == 0:
        options |= {"user": "nobody", "group": 65534}
    for mail in mails:
        run("-c", write(public / "conf", settings.encode()), "save", input=mail, **options)
    assert not any(b"long line of text\na long" in f.read_bytes() for f in public.glob("box/*/*"))
    assert spamnb.train(spam=public / "box").new == 2
    assert [spamnb.learn(mail, "spam") for mail in mails] == ["known"] * 2


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"CRYPTED\x03\x07\x02" + bytes(range(256)), "encrypted"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "Outlook"),
        (b"2 M1e C6b3b5667\n\x01\x02N          00000000000000AB\n" + HAM, "doveadm"),
        (b"\x01\x01\x01\x01\n" + HAM + b"\x01\x01\x01\x01\n", "MMDF"),
        (random.Random(0).randbytes(900).replace(b"\0", b""), "binary"),
        (gzip.compress(b"\x89PNG\r\n\x1a\n\0\0"), "binary"),
        (b"Dovecot-LZ4\x0d\x2a\x9b\xc5\0\1\0\0\0\0\0\x09abc", "damaged lz4"),
        (b"\x28\xb5\x2f\xfd" + bytes(range(99)), "damaged zstd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(spamnb, tmp_path, data, name):
    box = maildir(tmp_path / "box", [data])
    for arguments in (
        ["train", "--ham", write(tmp_path / "file", data)],
        *(["train", "--ham", "-"], ["train", "--ham", box], ["retrain", "--spam", box]),
        ["classify"],
    ):
        assert name in run(*arguments, input=data, status=3).stderr.decode()
    with pytest.raises(MailboxError):
        spamnb.learn(data, "ham")
    assert counts(spamnb) == (0, 0)


def test_an_empty_message_is_no_message(trained, tmp_path):
    run("classify", write(tmp_path / "a.eml", b"\n"), status=3)
    with pytest.raises(MailboxError, match="empty"):
        trained.learn(b"", "spam")


def test_takeout_labels_are_decoded(spamnb, tmp_path):
    labels = [
        "=?UTF-8?B?0KHQv9Cw0Lws0J7RgtC60YDRi9GC0YvQtQ==?=",
        "Opened,\n Papierkorb",
        "=?UTF-8?Q?Recibidos,No_le=C3=ADdos?=",
        'Inbox,"Bills, trash",Research',
    ]
    mails = [f"X-Gmail-Labels: {x}\n".encode() + message("ham", n) for n, x in enumerate(labels)]
    box = write(tmp_path / "All mail.mbox", mbox(mails))
    summary = spamnb.retrain(ham=box)
    assert (summary.new, len(summary.skipped)) == (2, 2)
    assert [header_flags(parse(mail)).read for mail in mails[2:]] == [False, True]


@pytest.mark.parametrize("names", [(".Work", ".Work.Old", ".Sent"), ("Work", "Work/Old", "A/Sent")])
def test_subfolders_are_named_or_taken(spamnb, tmp_path, names):
    box = maildir(tmp_path / "box", [HAM])
    for number, name in enumerate([*names, ".Junk", ".Papierkorb.2024", "Drafts"]):
        maildir(box / name, [message("ham", number)])
    out = run("train", "--ham", box).stdout.decode()
    assert f"--subfolders): {box / names[0]}\n" in out and counts(spamnb) == (0, 1)
    assert "no spam learnt yet" in out
    config = write(tmp_path / "config", b"subfolders = true")
    run("retrain", "--ham", box, "--config", config)
    assert counts(spamnb) == (0, 4)
    out = run("train", "--ham", box, "--spam", box / ".Junk", "--subfolders").stdout.decode()
    assert "\nspam: 1 new, 0 already known" in out and "\nham: 0 new, 4 already known" in out
    assert "learnt yet" not in out


def test_attached_messages_are_learnt_on_request(spamnb):
    parts = [
        b"\nplease block these",
        b"Content-Type: message/rfc822\n\n" + SPAM,
        b'Content-Type: application/octet-stream; name="a.eml"\n'
        b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(TRICKY),
    ]
    forward = b"\n--f\n".join([b"Content-Type: multipart/mixed; boundary=f\n", *parts])
    run("train", "--attached", "--spam", "-", input=forward + b"\n--f--\n")
    assert counts(spamnb) == (2, 0) and spamnb.forget(TRICKY)
    assert run("forget", "--attached", input=forward).stdout == b"1 forgotten, 1 not known\n"
    assert b"no message is" in run("train", "--attached", "--spam", "-", input=HAM, status=3).stderr
