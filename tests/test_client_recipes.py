"""The mutt, notmuch and getmail recipes under the real programs."""

import imaplib
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from helpers import HAM, SPAM, SPAMNB, STRANGE, counts, maildir, needs, run, write
from recipes import (
    PASSWORD,
    crlf,
    dovecot,
    dovecot_config,
    free_port,
    needs_dovecot,
    recipe,
)
from synthetic import messages

from spamnb import Filter


@pytest.fixture
def home(tmp_path, trained_original):
    """Someone who has installed and trained spamnb."""
    home = tmp_path / "home"
    write(home / ".local/share/spamnb/spamnb.db", trained_original.read_bytes())
    (home / ".local/bin").mkdir()
    os.symlink(SPAMNB, home / ".local/bin/spamnb")
    return home


@pytest.fixture
def provider(public):
    """The port of an IMAP server with spam and ham in the inbox, and something strange in Junk."""
    needs_dovecot("imap")
    port = free_port()
    with dovecot(dovecot_config(public, port), port):
        with imaplib.IMAP4("127.0.0.1", port) as imap:
            imap.login("you@example.org", PASSWORD), imap.create("Junk")
            for folder, mail in (("INBOX", SPAM), ("INBOX", HAM), ("Junk", STRANGE)):
                imap.append(folder, r"(\Seen)", 1_700_000_000, crlf(mail))
        yield port


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        ("S", [0]),
        ("<display-message>S", [0]),
        ("jt<tag-prefix>S", [1]),
        ("jtt<first-entry>S", [1, 2]),
    ],
)
@pytest.mark.parametrize("label", ["spam", "ham"])
def test_mutt_moves_what_it_teaches(home, keys, chosen, label):
    mutt, mails = needs("mutt"), messages("ham", 4, start=500)
    boxes = [home / "Maildir", home / "Maildir" / ".Junk"]
    source, target = boxes if label == "spam" else boxes[::-1]
    maildir(source, mails), maildir(target)
    settings = f"set folder={boxes[0]} spoolfile={boxes[0]} delete=yes move=no sort=mailbox-order\n"
    rc = write(home / "muttrc", (settings + recipe("muttrc", {})).encode())
    keys = (
        f"<first-entry>{keys.replace('S', label[0].upper())}<exit>"
        if "display" in keys
        else (f"<first-entry>{keys.replace('S', label[0].upper())}")
    )
    environment = {"HOME": str(home), "TERM": "xterm", "PATH": f"{home}/.local/bin:/usr/bin:/bin"}
    terminal, theirs = pty.openpty()
    command = [mutt, "-n", "-F", rc, "-f", source, "-e", f"push '{keys}<quit>'"]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(["timeout", "--foreground", "30", *command], env=environment, **streams):
        os.close(theirs)
        with suppress(OSError):
            while os.read(terminal, 9999):
                pass
    os.close(terminal)
    moved = [file.read_bytes() for file in target.glob("cur/*")]
    assert len(moved) == len(chosen) and len(list(source.glob("cur/*"))) == 4 - len(chosen)
    with Filter() as spamnb:
        assert sum(counts(spamnb)) == 120 + len(chosen)
        assert all(spamnb.forget(mail, label) for mail in moved)


def test_notmuch_tags_spam_and_keeps_what_it_could_not_score(home):
    notmuch = needs("notmuch")
    box = maildir(home / "mail", [SPAM, HAM])
    write(home / ".notmuch-config", f"[database]\npath={box}\n[new]\ntags=new;inbox\n".encode())
    write(box / ".notmuch/hooks/post-new", recipe("notmuch-post-new", {}).encode()).chmod(0o755)
    as_cron = {"program": notmuch, "env": {"HOME": str(home), "PATH": "/usr/bin:/bin"}}

    def tagged(tag):
        return int(run("count", f"tag:{tag}", **as_cron).stdout)

    store = home / ".local/share/spamnb/spamnb.db"
    sound = store.read_bytes()
    write(store, b"broken" * 100)
    run("new", **as_cron)
    assert (tagged("new"), tagged("spam")) == (2, 0)
    write(store, sound)
    run("new", **as_cron)
    assert (tagged("new"), tagged("spam"), tagged("inbox")) == (0, 1, 1)


def test_getmail_marks_mail_and_retrain_does_not_take_it_for_ham(
    provider, public, public_spamnb, trained_original
):
    home = public / "home"
    db = write(home / ".local/share/spamnb/spamnb.db", trained_original.read_bytes())
    inbox, junk = maildir(home / "Maildir"), maildir(home / "Junk")
    (home / ".local/bin").mkdir()
    os.symlink(public_spamnb, home / ".local/bin/spamnb")
    account = f"""[retriever]
type = SimpleIMAPRetriever
server = 127.0.0.1
port = {provider}
username = you@example.org
password = {PASSWORD}
[destination]
type = Maildir
path = {inbox}/
"""
    write(home / ".getmail/getmailrc", (account + recipe("getmailrc", {})).encode())
    subprocess.run(["chown", "-R", "nobody", home], check=True)
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    run(program=needs("getmail"), env=environment, user="nobody", group=65534)
    delivered = sorted(
        file.read_bytes().partition(b"X-Spamnb: ")[2] for file in inbox.glob("new/*")
    )
    assert [mail.partition(b";")[0] for mail in delivered] == [b"Ham", b"Spam"]
    with Filter(db) as spamnb:
        assert spamnb.retrain(junk, inbox, everything=True).new == 1
        assert spamnb.forget(HAM, "ham")
