"""What the tests of recipes share. Recipes run as they are shipped, with only paths changed."""

import os
import smtplib
import socket
from contextlib import contextmanager

import pytest
from helpers import OWNER, ROOT, needs, run, running, wait_for, wait_until_listening, write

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


_given_ports = set()


def free_port():
    """Never the same twice, since the first may not be in use yet."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        if port in _given_ports:
            return free_port()
    _given_ports.add(port)
    return port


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


@contextmanager
def postfix(folder, settings):
    """Takes mail on loopback and holds it. Gives a function that sends one, and returns it."""
    as_root()
    port = free_port()
    main = f"""
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file_prefixes = {folder}
maillog_file = {folder}/postfix.log
myhostname = mx.example.net
mydestination = example.net
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
local_recipient_maps =
alias_maps =
in_flow_delay = 0
smtpd_peername_lookup = no
smtpd_client_restrictions = check_client_access static:HOLD
"""
    master = f"""
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
anvil unix - - n - 1 anvil
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
"""

    def send(mail, to="reader@example.net"):
        with smtplib.SMTP("127.0.0.1", port, "client.example.org") as smtp:
            smtp.sendmail("a@example.org", to, crlf(mail))
        (held,) = wait_for(lambda: [f for f in folder.glob("queue/hold/**/*") if f.is_file()])
        text = run("-c", folder / "etc", "-hb", held, program=needs("postcat")).stdout
        held.unlink()
        assert text.endswith(mail.partition(b"\n\n")[2])
        return text

    send.port = port
    (folder / "queue").mkdir(exist_ok=True)
    write(folder / "etc" / "main.cf", (main + settings).encode())
    write(folder / "etc" / "master.cf", master.encode())
    run("-c", folder / "etc", "start", program=needs("postfix"))
    try:
        wait_until_listening(("127.0.0.1", port))
        yield send
    finally:
        run("-c", folder / "etc", "stop", program=needs("postfix"))
