import base64
import os
import sqlite3
import subprocess
import time

import dkim
import pytest
from hard_mail import HARD_MAIL
from helpers import HAM, SPAM, SPAMNB, STRANGE, capped, needs, peak_megabytes, run, write

from spamnb import Filter

FROM_LINE = b"From a@example.org Mon Mar  3 09:00:00 2025\n"


def passed(mail, *options, **more):
    """The header that `filter` put on top of an otherwise unchanged message."""
    done = run(*options or ["filter"], input=mail, **more)
    header, _, rest = done.stdout.partition(b"\n")
    assert rest == mail and done.stderr == b"" and header.startswith(b"X-Spamnb: ")
    return header.decode().removeprefix("X-Spamnb: ")


@pytest.mark.parametrize(("mail", "verdict"), [(SPAM, "Spam"), (HAM, "Ham"), (STRANGE, "Unsure")])
def test_verdicts(trained, mail, verdict):
    assert passed(mail) == f"{verdict}; probability={trained.classify(mail).probability:.6f}"


def test_header_takes_the_line_ending_and_follows_the_from_line(trained):
    mail = SPAM.replace(b"\n", b"\r\n")
    lines = trained.filter(FROM_LINE + mail).splitlines(keepends=True)
    assert lines[0] == FROM_LINE and b"".join(lines[2:]) == mail
    assert lines[1].startswith(b"X-Spamnb: Spam") and lines[1].endswith(b"\r\n")


@pytest.mark.parametrize("filler", [0, 70_000, 34_000_000])
def test_forged_headers_go_however_deep_they_lie(trained, filler):
    before = b"X-Spamnb-Note: stays\n" + (b"X-Fill: " + b"x" * 991 + b"\n") * (filler // 1000)
    after = b"To: b\n\nX-Spamnb: in the body\n"
    out = run("filter", input=before + b"x-SPAMNB : Ham;\n\tfolded\nX-Spamnb:Ham\n" + after).stdout
    assert out.partition(b"\n")[2] == before + after


def test_spamassassin_headers_on_request(trained):
    forged = b"X-Spam-Flag: YES\nX-Spam-Status: Yes\nX-Spam-Level: *****\n"
    ham = run("filter", "--spam-headers", input=forged + HAM).stdout
    assert b"X-Spam-Flag" not in ham and ham.count(b"X-Spam-Status") == 1
    assert b"X-Spam-Status: No, score=-" in ham and ham.endswith(b"X-Spam-Level: \n" + HAM)
    spam = trained.filter(SPAM, spam_headers=True)
    assert b"\nX-Spam-Flag: YES\nX-Spam-Status: Yes, score=" in spam and b"Level: *****" in spam


@pytest.mark.parametrize("nudge", [-1e-9, 1e-9])
def test_only_spam_reaches_five_points(trained, nudge):
    with Filter(spam_cutoff=trained.classify(STRANGE).probability + nudge, ham_cutoff=0) as spamnb:
        result = spamnb.classify(STRANGE)
    assert (result.verdict, result.points) == (("spam", 5.0) if nudge < 0 else ("unsure", 4.9))


def test_dkim_signatures_still_verify(trained):
    openssl = needs("openssl")
    key = subprocess.check_output([openssl, "genrsa", "-traditional", "2048"])
    public = run("rsa", "-pubout", "-outform", "DER", program=openssl, input=key).stdout
    record = b"v=DKIM1; p=" + base64.b64encode(public)
    mail = HAM.replace(b"\n", b"\r\n") + b"trailing space \r\n\r\n"
    signed = dkim.sign(mail, b"s", b"example.org", key, canonicalize=(b"simple", b"simple")) + mail
    assert dkim.verify(run("filter", input=signed).stdout, dnsfunc=lambda *_, **__: record)


def test_untrained_and_without_an_environment(db):
    assert passed(SPAM).endswith('=0.500000; reason="no spam or ham learnt yet: no store"')
    assert not db.parent.exists()
    assert passed(SPAM, env={})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["filter", "--no-such"], "--no-such"),
        (["--no-such", "filter"], "--no-such"),
        (["--user", "train", "filter", "--no-such"], "--no-such"),
        (["--db", "filter"], "Missing command"),
        (["filter", "--spam-cutoff", "2"], "spam_cutoff"),
        (["filter", "--alpha", "x"], "--alpha"),
        (["filter", "extra\nX-Evil: 1"], "extra"),
        (["filter", "--user", "../x"], "bad user name"),
        (["filter", "--config", "/nonexistent"], "No such file"),
        (["filter", "--db", "/"], "not a spamnb store"),
    ],
)
def test_misuse_still_passes_the_message(db, options, cause):
    header = passed(SPAM, *options)
    assert header.startswith("Unsure") and cause in header


@pytest.mark.parametrize("option", ["--db", "--config"])
@pytest.mark.parametrize("content", [None, b"db = ", b"nonsense = 1", b"alpha = true"])
def test_the_header_shows_no_path(db, tmp_path, option, content):
    path = tmp_path / "our secret place" / "file"
    write(path, content) if content else path.mkdir(parents=True)
    header = passed(SPAM, "filter", option, path)
    assert "reason" in header and "/" not in header and "secret" not in header


@pytest.mark.parametrize("size", [0, 50, 5000, 30_000])
def test_a_truncated_store_still_passes_the_message(trained, db, size):
    os.truncate(db, size)
    header = passed(SPAM)
    assert header.startswith('Unsure; probability=0.500000; reason="') and "/" not in header


def test_a_locked_store_still_passes_the_message(trained, db):
    locker = sqlite3.connect(db)
    locker.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    assert "locked" in passed(SPAM)
    locker.close()


def test_settings_that_never_arrive_still_pass_the_message(db, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert "scoring took over 4 s" in passed(SPAM, "filter", "--config", tmp_path / "fifo")


def test_the_cause_goes_to_syslog(db, monkeypatch):
    lines = []
    monkeypatch.setattr("syslog.syslog", lambda _, line: lines.append(line))
    write(db, b"not a database" * 100)
    assert Filter().filter(SPAM).endswith(SPAM)
    assert len(lines) == 1 and str(db) in lines[0]


@pytest.mark.parametrize("redirect", [">/dev/full", ">&-", "<&-"])
def test_failed_output_exits_75(trained, redirect):
    run("-c", f"{SPAMNB} filter {redirect}", program="sh", input=SPAM, status=75)


def test_a_pause_on_a_non_blocking_pipe_is_not_the_end(trained):
    source, sink = os.pipe()
    os.set_blocking(source, False)
    with subprocess.Popen([SPAMNB, "filter"], stdin=source, stdout=subprocess.PIPE) as process:
        for piece in (SPAM[:20], SPAM[20:]):
            os.write(sink, piece)
            time.sleep(0.5)
        os.close(sink), os.close(source)
        assert process.stdout.read().endswith(SPAM)


@pytest.mark.parametrize("name", [*HARD_MAIL, "200 MB"])
def test_hard_mail_passes_intact_in_bounded_memory(trained, tmp_path, name):
    mail = HARD_MAIL[name]() if name in HARD_MAIL else SPAM + (b"x" * 99 + b"\n") * 2_000_000
    source = write(tmp_path / "in", b"X-Spamnb: forged\n" * (name == "200 MB") + mail)
    assert peak_megabytes("filter", cap=capped(100), stdin=source, stdout=tmp_path / "out") < 100
    header, _, rest = (tmp_path / "out").read_bytes().partition(b"\n")
    source.unlink(), (tmp_path / "out").unlink()
    assert b"reason" not in header and hash(rest) == hash(mail)
    assert len(trained.tokens(mail)) < 1500
