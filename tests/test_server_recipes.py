"""The Postfix, Exim and systemd recipes under the real programs.

Only paths are changed. Each program gets a private configuration that can send nothing out.
"""

import os
import pwd
import shutil
import smtplib
import subprocess
from contextlib import contextmanager

from helpers import (
    HAM,
    SPAM,
    SPAMNB,
    STRANGE,
    counts,
    mbox,
    needs,
    run,
    wait_for,
    wait_until_listening,
    write,
)
from recipes import RECIPES, as_root, crlf, first_steps, free_port, recipe

from spamnb import Filter

FORGED = b"X-Spam-Flag: YES\n" + HAM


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
    assert spam.startswith(b"X-Spamnb: Spam\n")
    server.terminate(), server.wait()
    assert b"X-Spam-Flag" not in send(SPAM)


def test_the_units_are_valid(tmp_path):
    analyze = needs("systemd-analyze")
    programs = {"/usr/local/bin/spamnb": SPAMNB, "%h/.local/bin/spamnb": SPAMNB}
    units = [
        write(tmp_path / unit.name, recipe(f"systemd/{unit.name}", programs).encode())
        for unit in (RECIPES / "systemd").iterdir()
    ]
    done = run("verify", "--man=no", *units, program=analyze)
    assert b"spamnb" not in done.stdout + done.stderr


def test_the_units_first_steps_make_a_store(public, public_spamnb):
    needs("runuser")
    paths = {"/var/lib/spamnb": public / "state", "-- spamnb": f"-- {public_spamnb}"}
    paths |= {"adduser": ": adduser", "-o spamnb -g spamnb": "-o nobody", "-u spamnb": "-u nobody"}
    write(public / "spam.mbox", mbox([SPAM, STRANGE]))
    script = "PATH=$PATH:/usr/sbin\n" + first_steps("systemd/spamnb.service", paths)
    run("-ec", script, program="sh", cwd=public)
    assert counts(Filter(public / "state" / "spamnb.db")) == (2, 0)
