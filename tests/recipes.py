"""What the tests of recipes share. Recipes run as they are shipped, with only paths changed."""

import os
import socket
from contextlib import contextmanager

import pytest
from helpers import OWNER, ROOT, needs, running, wait_until_listening, write

RECIPES = ROOT / "docs" / "recipes"
PASSWORD = "secret"


def recipe(name, paths):
    text = (RECIPES / name).read_text()
    for usual, private in paths.items():
        text = text.replace(usual, str(private))
    return text


def first_steps(name, paths):
    """The commands that a recipe's comments tell people to run."""
    return "\n".join(line[4:] for line in recipe(name, paths).splitlines() if line[:4] == "#   ")


def crlf(mail):
    return mail.replace(b"\n", b"\r\n")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to start a mail server")


def needs_dovecot(*parts):
    """Debian packs each of Dovecot's programs apart."""
    as_root()
    for part in parts:
        if not any(os.path.exists(f"/usr/{lib}/dovecot/{part}") for lib in ("lib", "libexec")):
            pytest.skip(f"needs Dovecot's {part}")
    return needs("dovecot")


def dovecot_config(folder, port, more="", protocols="imap"):
    base = f"""
        base_dir = {folder}/run
        state_dir = {folder}/state
        log_path = {folder}/log
        protocols = {protocols}
        listen = 127.0.0.1
        ssl = no
        submission_host =
        sendmail_path = /bin/false
        mail_location = maildir:~/Maildir
        passdb {{
          driver = static
          args = password={PASSWORD}
        }}
        userdb {{
          driver = static
          args = uid={OWNER} gid={OWNER} home={folder}/mail/%u
        }}
        service imap-login {{
          chroot =
          inet_listener imap {{
            port = {port}
          }}
        }}
    """
    (folder / "mail").mkdir(exist_ok=True)
    os.chown(folder / "mail", OWNER, OWNER)
    return write(folder / "conf", (base + more).encode())


@contextmanager
def dovecot(config, port):
    with running(needs_dovecot("imap"), "-F", "-c", config):
        wait_until_listening(("127.0.0.1", port))
        yield
