"""The Postfix, Exim and systemd recipes under the real programs.

Only paths are changed. Each program gets a private configuration that can send nothing out.
"""

import os
import pwd
import shutil
import subprocess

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
    write,
)
from recipes import RECIPES, as_root, crlf, first_steps, postfix, recipe

from spamnb import Filter

FORGED = b"X-Spam-Flag: YES\n" + HAM


def test_postfix_through_spamass_milter(trained, serve, public):
    milter, server = needs("spamass-milter", "postfix", "spamc"), serve()
    address = public / "queue" / "spamass" / "spamass.sock"
    address.parent.mkdir(parents=True)
    options = ["-m", "--", "--socket", server.socket]
    settings = "smtpd_milters = unix:spamass/spamass.sock\nmilter_connect_macros = j _\n"
    with subprocess.Popen([milter, "-p", address, *options], umask=0) as process:
        try:
            wait_for(address.exists)
            with postfix(public, settings) as send:
                spam, ham = send(SPAM), send(FORGED)
        finally:
            process.kill()
    assert b"X-Spam-Flag: YES" in spam and b"X-Spam-Status: Yes" in spam
    assert b"X-Spam-Flag" not in ham and b"X-Spam-Status: No" in ham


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
