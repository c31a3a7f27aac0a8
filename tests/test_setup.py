"""`spamnb setup`, in a terminal and from scripts."""

import os
import plistlib
import re
import tomllib

import pytest
from helpers import HAM, SPAM, SPAMNB, maildir, mbox, needs, run, write
from imap_server import imap_server, learnt
from recipes import PASSWORD
from synthetic import message, messages
from terminal import in_terminal

from spamnb.setup.providers import suggested_host

KEYRING = b"""
import json, os, pathlib
from keyring.backend import KeyringBackend

class Ring(KeyringBackend):
    priority, path = 1, pathlib.Path(__file__).with_suffix(".json")
    def get_password(self, service, name):
        return json.loads(self.path.read_text()).get(service + name)
    def set_password(self, service, name, password):
        self.path.write_text(json.dumps({service + name: password}))
"""


@pytest.fixture(autouse=True)
def no_keyring_or_services(tmp_path, monkeypatch):
    """Tests must reach neither those of whoever runs them."""
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    stand_in(tmp_path, "systemctl")


def stand_in(tmp_path, program):
    write(tmp_path / "bin" / program, f'#!/bin/sh\necho "$@" >>{tmp_path}/calls\n'.encode())
    (tmp_path / "bin" / program).chmod(0o755)


@pytest.fixture
def server(public, db):
    with imap_server(public) as it:
        yield it


@pytest.fixture
def path(tmp_path):
    return tmp_path / "home/.config/spamnb/config.toml"


def reaching(server):
    return ["--port", str(server.tls_port), "--ca-file", server.folder / "cert"]


def scripted(server, *more, password=PASSWORD, status=0):
    login = ["--address", "me", "--host", "localhost", "--password-stdin", *reaching(server)]
    return run("setup", "--yes", *login, *more, input=password.encode(), status=status)


def test_from_nothing_to_a_running_filter(server, tmp_path, path):
    me = server.person()
    me.client.create_folder("Lists"), me.gets(SPAM), me.gets(HAM)
    with in_terminal("setup", *reaching(server)) as terminal:
        terminal.answers("Your address", "me")
        terminal.answers("to which your password will be sent", "localhost")
        terminal.answers("Password:", "wrong")
        terminal.answers("Password:", PASSWORD)
        terminal.child.expect(r"(\d+) +Lists +good")
        terminal.answers("A folder's number", terminal.child.match[1])
        terminal.answers("Its role", "inbox")
        terminal.answers("A folder's number")
        terminal.answers("called Unsure?")
        terminal.answers("weekly digest", "n")
        terminal.child.expect_exact("It would move 1 ")
        assert me.finds(SPAM) == ["INBOX"]
        terminal.answers("Go ahead")
        terminal.answers("Install a service")
    assert PASSWORD not in terminal.shown.replace("password", "")
    assert me.finds(SPAM) == ["Junk"] and me.finds(HAM) == ["INBOX"] and learnt() == (60, 60)
    (account,) = tomllib.loads(path.read_text())["imap"]
    assert (account["inboxes"], account["unsure"]) == (["Lists"], "Unsure")
    (secret,) = path.parent.glob("password-*")
    assert secret.stat().st_mode & 0o077 == 0 and secret.read_text() == PASSWORD + "\n"
    unit = (path.parent.parent / "systemd/user/spamnb-watch.service").read_text()
    assert f'ExecStart="{SPAMNB}" "imap" "--watch"\n' in unit
    assert "--user restart spamnb-watch.service" in (tmp_path / "calls").read_text()
    me.gets(another := message("spam", 9001), "Lists")
    run("imap")
    assert me.finds(another) == ["Junk"]


def test_it_keeps_a_file_and_can_be_run_again(server, path):
    server.person()
    own = '# Mine.\nham-cutoff = 0.3  # strict\n\n[[imap]]\nhost = "elsewhere.invalid"\n'
    own += 'user = "other"  # work\npassword_command = "false"\n'
    write(path, own.encode())
    scripted(server, "--digest-days", "3", "--no-unsure")
    first = path.read_text()
    assert all(part in first for part in own.split("\n\n"))
    assert len(tomllib.loads(first)["imap"]) == 2
    run("setup", "--yes", "--address", "me")
    assert path.read_text() == first


@pytest.mark.parametrize(
    "form", ["imap = [{%s}]\n", "imap = {%s}\n", "[imap]\n%s\n"], ids=["list", "inline", "lone"]
)
def test_an_account_is_added_however_the_first_is_written(server, path, form):
    server.person()
    keys = ['host = "elsewhere.invalid"', 'user = "other"', 'password_command = "false"']
    write(path, (form % (", " if "{" in form else "\n").join(keys)).encode())
    scripted(server)
    assert [each["user"] for each in tomllib.loads(path.read_text())["imap"]] == ["other", "me"]


def test_no_digest_holds_against_the_files_own_setting(server, path):
    server.person()
    write(path, b"digest_days = 7\n")
    scripted(server, "--digest-days", "0")
    run("setup", "--yes", "--address", "me")
    assert tomllib.loads(path.read_text())["imap"][0].get("digest_days") == 0


def test_the_password_goes_in_the_keyring(server, tmp_path, path, monkeypatch):
    me = server.person()
    scripted(server)
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "lib/ring.py", KEYRING).parent))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "ring.Ring")
    assert b"your keyring" in scripted(server).stdout
    assert os.listdir(path.parent) == [path.name] and "password_command" not in path.read_text()
    me.gets(SPAM), run("imap")
    assert me.finds(SPAM) == ["Junk"]


def test_nothing_is_saved_or_moved_unasked(server, tmp_path, path):
    me = server.person()
    me.gets(SPAM)
    assert b"login" in scripted(server, password="wrong", status=3).stderr
    assert b"--yes" in run("setup", status=3).stderr
    asked = run("setup", "--yes", "--address", "me@example.invalid", status=3).stderr
    assert b"--host" in asked and not path.parent.exists()
    assert b"would move 1" in scripted(server, "--no-move").stdout
    assert me.finds(SPAM) == ["INBOX"] and not (tmp_path / "calls").exists()


def test_an_account_without_junk_gets_one(server):
    assert b"move some to Junk" in scripted(server).stdout
    assert server.client().folder_exists("Junk")


def test_launchd(server, tmp_path):
    server.person(), stand_in(tmp_path, "launchctl"), scripted(server, "--service")
    agent = tmp_path / "home/Library/LaunchAgents/spamnb.watch.plist"
    assert plistlib.loads(agent.read_bytes())["ProgramArguments"] == [SPAMNB, "imap", "--watch"]
    assert f"bootstrap gui/{os.getuid()} {agent}" in (tmp_path / "calls").read_text()


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("a@GMail.com", "imap.gmail.com"),
        ("a@hotmail.co.uk", "outlook.office365.com"),
        ("a@me.com", "imap.mail.me.com"),
        ("a@example.org", "imap.example.org"),
    ],
)
def test_suggested_hosts(address, host):
    assert suggested_host(address) == host


@pytest.mark.parametrize(("inbox", "others"), [("Maildir", "Maildir/."), ("Mail/INBOX", "Mail/")])
def test_local_archives_are_learnt_and_followed(tmp_path, db, inbox, others):
    home = tmp_path / "home"
    maildir(home / inbox, messages("ham", 5))
    maildir(home / f"{others}Sent", [message("ham", 70)])
    archive = maildir(home / f"{others}Archive", [message("ham", 71)])
    junk = maildir(home / f"{others}Junk", messages("spam", 5))
    run("setup", "--local", "--yes"), run("retrain")
    assert learnt() == (5, 6)
    next(junk.glob("cur/*")).rename(archive / "cur/rescued:2,S"), run("retrain")
    assert learnt() == (4, 7)


def test_files_beside_the_inbox_are_not_learnt(tmp_path, db):
    folder = tmp_path / "home/Downloads"
    inbox, junk = maildir(folder / "Inbox", [HAM]), maildir(folder / "Junk", [SPAM])
    write(folder / "notes.txt", b"private notes")
    run("setup", "--yes", "--inbox", inbox, "--junk", junk)
    assert learnt() == (1, 1)


@pytest.mark.parametrize("kind", ["Maildir", "mbox"])
def test_local_mail_and_its_recipe(tmp_path, db, kind):
    home, procmail = tmp_path / "home", needs("procmail")
    if kind == "Maildir":
        maildir(home / "Maildir", messages("ham", 60))
        junk = maildir(home / "Maildir/.Spam", messages("spam", 60))
    else:
        write(home / "mbox", mbox(messages("ham", 60)))
        junk = write(home / "mail/Junk", mbox(messages("spam", 60)))
    with in_terminal("setup") as terminal:
        terminal.answers("Your address", "local")
        terminal.answers("Your inbox", str(home / "mbox") if kind == "mbox" else "")
        terminal.answers(f"Your spam folder [{junk}]")
    assert learnt() == (60, 60) and f"* * * * {SPAMNB} retrain" in terminal.shown
    recipe = re.search(r"(?s)# ~/.procmailrc.*(?=To keep it learning)", terminal.shown)[0]
    write(home / "recipe", recipe.replace("\r", "").encode()).chmod(0o600)
    for mail in (SPAM, HAM):
        envelope = b"From a@example.com Mon Jan  4 10:00:00 2027\n"
        run("-m", f"HOME={home}", home / "recipe", input=envelope + mail, program=procmail)
    files = junk.glob("new/*") if kind == "Maildir" else [junk]
    stamps = re.findall(rb"X-Spamnb: (\w+)", b"".join(each.read_bytes() for each in files))
    assert stamps == [b"Spam"]
    run("retrain")
