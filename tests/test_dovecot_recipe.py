"""The sieve recipe under the real Dovecot."""

import imaplib
import shutil
import smtplib

import pytest
from helpers import DOUBTFUL, HAM, OWNER, SPAM, STRANGE, counts, needs, run, write
from recipes import (
    PASSWORD,
    RECIPES,
    crlf,
    dovecot,
    dovecot_config,
    free_port,
    needs_dovecot,
    recipe,
)

from spamnb import Filter

FIRST, SECOND = "first@example.net", "second@example.net"
ODD_TRASH = """
namespace inbox {
  inbox = yes
  mailbox Away {
    special_use = \\Trash
  }
}
"""


class Account:
    def __init__(self, port, db, user):
        self.imap, self._db, self._user = imaplib.IMAP4("127.0.0.1", port), db, user
        self.imap.login(user, PASSWORD)

    def learnt(self):
        return counts(Filter(self._db, user=self._user))

    def carry(self, verb, source, number, target):
        self.imap.create(target), self.imap.select(source)
        if verb == "APPEND":
            assert self.imap.append(target, None, None, self.fetch(number))[0] == "OK"
        else:
            assert self.imap.xatom(verb, number, target)[0] == "OK"

    def fetch(self, number):
        return self.imap.fetch(number, "(BODY.PEEK[])")[1][0][1]


@pytest.fixture
def account(public, public_spamnb, trained_original):
    """Logs in as someone who has been sent spam, ham and something strange."""
    needs_dovecot("imap", "lmtp")
    sievec, port = needs("sievec"), free_port()
    paths = {
        "/etc/dovecot/spamnb": public / "installed",
        "/usr/local/bin/spamnb": public_spamnb,
        "/var/lib/spamnb": public / "stores",
        "/etc/systemd/system": public / "units",
        "sievec ": f"{sievec} -c {public}/conf ",
    }
    shutil.copytree(RECIPES / "dovecot", public / "recipe")
    for name in ("bin/spamnb", "install"):
        (public / "recipe" / name).write_text(recipe(f"dovecot/{name}", paths))
    delivery = public / "recipe/sieve/deliver.sieve"
    delivery.write_text(delivery.read_text().replace("\n#: ", "\n"))
    db = write(public / "stores" / "spamnb.db", trained_original.read_bytes())
    settings = ODD_TRASH + recipe("dovecot/90-spamnb.conf", paths)
    config = dovecot_config(public, port, settings, "imap lmtp")
    run(str(OWNER), program="./install", cwd=public / "recipe")
    assert f"User={OWNER}" in (public / "units/spamnb.service.d/dovecot.conf").read_text()
    with dovecot(config, port):
        with smtplib.LMTP(str(public / "run" / "lmtp")) as lmtp:
            for user in (FIRST, SECOND):
                for mail in (SPAM, HAM, STRANGE, DOUBTFUL):
                    lmtp.sendmail("a@example.org", user, crlf(mail))
        yield lambda user: Account(port, db, user)
    assert "Error" not in (public / "log").read_text()


def test_it_filters_and_learns_from_each_persons_moves(account):
    first, second = account(FIRST), account(SECOND)
    assert (first.imap.select("INBOX")[1], first.imap.select("Junk")[1]) == ([b"2"], [b"1"])
    assert b"X-Spamnb: Spam" in first.fetch("1") and first.fetch("1").endswith(crlf(SPAM))
    assert first.imap.select("Unsure")[1] == [b"1"] and first.fetch("1").endswith(crlf(DOUBTFUL))
    first.carry("MOVE", "INBOX", "2", "Junk")
    assert first.learnt() == (1, 0)
    first.carry("MOVE", "Junk", "2", "INBOX")
    assert (first.learnt(), second.learnt()) == ((0, 1), (0, 0))
    second.carry("MOVE", "INBOX", "1", "Junk")
    assert (first.learnt(), second.learnt()) == ((0, 1), (1, 0))
    second.carry("MOVE", "Unsure", "1", "INBOX")
    assert second.learnt() == (1, 1)


@pytest.mark.parametrize("verb", ["COPY", "APPEND"])
def test_only_a_rescue_teaches_ham(account, verb):
    person = account(FIRST)
    cyrillic_trash = "&BBoEPgRABDcEOAQ9BDA-"
    for folder in ("Trash", "Papierkorb", "Bin", "Corbeille", "Spam", "Away", cyrillic_trash):
        person.carry(verb, "Junk", "1", folder)
        assert person.learnt() == (0, 0), folder
    person.carry(verb, "INBOX", "2", "Archive")
    assert person.learnt() == (0, 0)
    person.carry(verb, "Junk", "1", "INBOX")
    assert person.learnt() == (0, 1)
    person.carry(verb, "INBOX", "2", "Junk")
    assert person.learnt() == (1, 1)
    person.carry(verb, "Junk", "2", "Archive")
    assert person.learnt() == (0, 2)
