"""The procmail and maildrop recipes, unchanged, under the real programs."""

import shutil

import pytest
from helpers import DOUBTFUL, HAM, ROOT, SPAM, SPAMNB, STRANGE, maildir, needs, run, write

FRIENDLY = b"From: A Friend <friend@example.org>\n" + SPAM.partition(b"\n")[2]


@pytest.fixture(params=["procmail", "maildrop"])
def deliver(request, tmp_path, trained_original):
    program, home = needs(request.param), tmp_path / "home"
    maildir(maildir(home / "Maildir") / ".Junk")
    recipe = (
        ROOT / "docs/recipes" / {"procmail": "procmailrc", "maildrop": "mailfilter"}[request.param]
    )
    write(home / "recipe", recipe.read_bytes()).chmod(0o600)
    write(home / ".local/share/spamnb/spamnb.db", trained_original.read_bytes())
    (home / ".local/bin").mkdir()
    shutil.copy(SPAMNB, home / ".local/bin")

    # Both take HOME from the password file, unless told otherwise.
    arguments = ["-m", f"HOME={home}", home / "recipe"]
    if request.param == "maildrop":
        arguments = [write(home / "start", f'HOME="{home}"\ninclude "{home}/recipe"\n'.encode())]
        arguments[0].chmod(0o600)

    def once(mail):
        """The folder that the message landed in, and its bytes there."""
        run(*arguments, program=program, input=mail)
        (file,) = home.glob("Maildir/**/new/*")
        data = file.read_bytes()
        file.unlink()
        return file.parent.parent.name, data

    once.home = home
    return once


@pytest.mark.parametrize(
    ("mail", "folder", "verdict"),
    [(SPAM, ".Junk", b"Spam"), (HAM, "Maildir", b"Ham"), (STRANGE, "Maildir", b"Unsure")],
)
def test_mail_lands_by_its_verdict(deliver, mail, folder, verdict):
    landed, data = deliver(b"X-Spamnb: Spam\n" + mail)
    header, _, rest = data.partition(b"\n")
    assert landed == folder and header.startswith(b"X-Spamnb: " + verdict)
    assert rest.rstrip(b"\n") == mail.rstrip(b"\n")


def test_the_allow_list_comes_first(deliver):
    landed, data = deliver(FRIENDLY)
    assert landed == "Maildir" and data.startswith(FRIENDLY)
    assert deliver(FRIENDLY.replace(b"example.org>", b"example.org.invalid>"))[0] == ".Junk"


@pytest.mark.parametrize("broken", [".local/share/spamnb/spamnb.db", ".local/bin/spamnb"])
def test_nothing_is_lost_when_something_breaks(deliver, broken):
    write(deliver.home / broken, b"#!/bin/sh\nexit 1\n" * 50)
    landed, data = deliver(SPAM)
    assert landed == "Maildir" and SPAM in data


def test_unsure_mail_can_be_filed_apart(deliver):
    recipe = deliver.home / "recipe"
    recipe.write_text(recipe.read_text().replace("\n#: ", "\n"))
    maildir(deliver.home / "Maildir" / ".Unsure")
    landed = [deliver(mail)[0] for mail in (SPAM, HAM, STRANGE, DOUBTFUL)]
    assert landed == [".Junk", "Maildir", "Maildir", ".Unsure"]
    write(deliver.home / ".local/share/spamnb/spamnb.db", b"broken" * 99)
    assert deliver(DOUBTFUL)[0] == "Maildir"
