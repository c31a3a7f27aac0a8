"""The Dovecot, Postfix and Exim recipes under the real programs.

Only paths are changed. Each program gets a private configuration that can send nothing out.
"""

import imaplib
import os
import pwd
import shutil
import smtplib
import socket
import subprocess
from contextlib import contextmanager

import pytest
from helpers import (
    HAM,
    OWNER,
    ROOT,
    SPAM,
    STRANGE,
    counts,
    needs,
    run,
    running,
    wait_for,
    wait_until_listening,
    write,
)

from spamnb import Filter

RECIPES = ROOT / "docs" / "recipes"
FORGED = b"X-Spam-Flag: YES\n" + HAM


def recipe(name, paths):
    text = (RECIPES / name).read_text()
    for usual, private in paths.items():
        text = text.replace(usual, str(private))
    return text


def crlf(mail):
    return mail.replace(b"\n", b"\r\n")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to start a mail server")


@pytest.fixture
def dovecot(public, public_spamnb, trained_original):
    program, port = needs("dovecot"), free_port()
    paths = {
        "/etc/dovecot/spamnb": public / "recipe",
        "/usr/local/bin/spamnb": public_spamnb,
        "/var/lib/spamnb": public / "stores",
    }
    shutil.copytree(RECIPES / "dovecot", public / "recipe")
    (public / "recipe/bin/spamnb").write_text(recipe("dovecot/bin/spamnb", paths))
    write(public / "stores" / "spamnb.db", trained_original.read_bytes())
    (public / "mail").mkdir()
    subprocess.run(["chown", "-R", f"{OWNER}:{OWNER}", *public.iterdir()], check=True)
    base = f"""
        base_dir = {public}/run
        state_dir = {public}/state
        log_path = {public}/log
        protocols = imap lmtp
        listen = 127.0.0.1
        ssl = no
        submission_host =
        sendmail_path = /bin/false
        mail_location = maildir:~/Maildir
        passdb {{
          driver = static
          args = password=secret
        }}
        userdb {{
          driver = static
          args = uid={OWNER} gid={OWNER} home={public}/mail/%u
        }}
        service imap-login {{
          chroot =
          inet_listener imap {{
            port = {port}
          }}
        }}
    """
    config = write(public / "conf", (base + recipe("dovecot/90-spamnb.conf", paths)).encode())
    with running(program, "-F", "-c", config):
        wait_until_listening(("127.0.0.1", port))
        yield port
    assert "Error" not in (public / "log").read_text()


def test_dovecot_filters_and_learns_from_moves(dovecot, public):
    def learnt(user):
        return counts(Filter(public / "stores" / "spamnb.db", user=user))

    def move(imap, source, number, target):
        imap.select(source)
        assert imap.xatom("MOVE", number, target)[0] == "OK"

    first, second = "first@example.net", "second@example.net"
    with smtplib.LMTP(str(public / "run" / "lmtp")) as lmtp:
        for user in (first, second):
            for mail in (SPAM, HAM, STRANGE):
                lmtp.sendmail("a@example.org", user, crlf(mail))
    with imaplib.IMAP4("127.0.0.1", dovecot) as imap:
        imap.login(first, "secret")
        imap.create("Trash")
        assert (imap.select("INBOX")[1], imap.select("Junk")[1]) == ([b"2"], [b"1"])
        stored = imap.fetch("1", "(BODY.PEEK[])")[1][0][1]
        assert b"X-Spamnb: Spam" in stored and stored.endswith(crlf(SPAM))
        move(imap, "INBOX", "2", "Junk")
        assert learnt(first) == (1, 0)
        move(imap, "Junk", "1", "Trash")
        assert learnt(first) == (1, 0)
        move(imap, "Junk", "1", "INBOX")
        assert (learnt(first), learnt(second)) == ((0, 1), (0, 0))
    with imaplib.IMAP4("127.0.0.1", dovecot) as imap:
        imap.login(second, "secret")
        move(imap, "INBOX", "1", "Junk")
        assert (learnt(first), learnt(second)) == ((0, 1), (1, 0))


@contextmanager
def postfix(folder):
    """Takes mail on loopback and holds it in its queue."""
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
    write(folder / "etc" / "main.cf", (main + recipe("postfix/main.cf", {})).encode())
    write(folder / "etc" / "master.cf", master.encode())
    run("-c", folder / "etc", "start", program=needs("postfix"))
    try:
        wait_until_listening(("127.0.0.1", port))
        yield port
    finally:
        run("-c", folder / "etc", "stop", program=needs("postfix"))


def test_postfix_through_spamass_milter(trained, serve, public):
    as_root()
    milter, server = needs("spamass-milter", "postfix", "spamc"), serve()
    defaults = recipe("postfix/spamass-milter", {"/run/spamnb/spamnb.sock": server.socket})
    options = run("-c", f"{defaults}\necho $OPTIONS", program="sh").stdout.decode().split()
    address = public / "queue" / "spamass" / "spamass.sock"
    address.parent.mkdir(parents=True)

    def send(port, mail):
        with smtplib.SMTP("127.0.0.1", port, "client.example.org") as smtp:
            smtp.sendmail("a@example.org", "reader@example.net", crlf(mail))
        (held,) = wait_for(lambda: [f for f in public.glob("queue/hold/**/*") if f.is_file()])
        text = run("-c", public / "etc", "-hb", held, program=needs("postcat")).stdout
        held.unlink()
        assert text.endswith(mail.partition(b"\n\n")[2])
        return text

    with subprocess.Popen([milter, "-p", address, *options], umask=0) as process:
        try:
            wait_for(address.exists)
            with postfix(public) as port:
                spam, ham = send(port, SPAM), send(port, FORGED)
                server.terminate(), server.wait()
                unscored = send(port, SPAM)
        finally:
            process.kill()
    assert b"X-Spam-Flag: YES" in spam and b"X-Spam-Status: Yes" in spam
    assert b"X-Spam-Flag" not in ham and b"X-Spam-Status: No" in ham
    assert b"X-Spam" not in unscored


def test_exim_spam_condition(trained, serve, public):
    as_root()
    exim, server = needs("exim4"), serve("--socket-mode", "666")
    user = pwd.getpwnam("nobody")
    (public / "spool").mkdir()
    os.chown(public / "spool", user.pw_uid, user.pw_gid)
    config = f"""
{recipe("exim/main.conf", {"/run/spamnb/spamnb.sock": server.socket})}
exim_user = {user.pw_uid}
exim_group = {user.pw_gid}
primary_hostname = mx.example.net
spool_directory = {public}/spool
log_file_path = {public}/spool/%slog
keep_environment =
queue_only
acl_smtp_rcpt = accept
acl_smtp_data = data
begin acl
data:
{recipe("exim/acl_check_data.conf", {})}
  accept
"""
    options = ["-C", write(public / "exim.conf", config.encode())]

    def send(mail):
        envelope = b"HELO a\nMAIL FROM:<a@example.org>\nRCPT TO:<b@example.net>\nDATA\n"
        run(*options, "-bs", program=exim, input=crlf(envelope + mail + b".\nQUIT\n"))
        (queued,) = (file.name[:-2] for file in public.glob("spool/input/*-H"))
        text = run(*options, "-Mvc", queued, program=exim).stdout
        shutil.rmtree(public / "spool" / "input")
        assert text.endswith(mail.partition(b"\n\n")[2])
        return text

    spam, ham = send(SPAM), send(FORGED)
    assert b"X-Spam-Flag: YES" in spam and b"Score: %.1f" % trained.classify(spam).points in spam
    assert b"X-Spam-Flag" not in ham and b"X-Spam-Score: -" in ham
    server.terminate(), server.wait()
    assert b"X-Spam-Flag" not in send(SPAM)
