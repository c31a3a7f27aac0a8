"""Courier and Cyrus. Their packages conflict with Dovecot's, so they are only unpacked."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import needs, run, running, wait_until_listening, write
from imap_server import Server, make_certificate
from recipes import PASSWORD, as_root, free_port
from relay import relay

ROOT = Path(os.environ.get("SPAMNB_SERVERS", "/"))
LIBRARIES = ":".join(map(str, [ROOT / "usr/lib", *ROOT.glob("usr/lib/*-linux-gnu")]))


def unpacked(path):
    as_root()
    if not (ROOT / path).exists():
        pytest.skip(f"needs {path} under $SPAMNB_SERVERS")
    return ROOT / path


@contextmanager
def courier(folder):
    """Its login is a program of its own, which the relay stands in for."""
    program, home = unpacked("usr/bin/imapd"), folder / "home"
    for path in (home, *(home / "Maildir" / box for box in ("", "cur", "new", "tmp"))):
        path.mkdir(), shutil.chown(path, "nobody")
    capabilities = "IMAP4rev1 UIDPLUS CHILDREN NAMESPACE QUOTA IDLE"

    @contextmanager
    def log_in(client):
        client.sendall(b"* OK [CAPABILITY %b] ready\r\n" % capabilities.encode())
        while b" LOGIN " not in (line := client.recv(999)):
            client.sendall(
                b"* CAPABILITY %b\r\n%b OK done\r\n" % (capabilities.encode(), line.split()[0])
            )
        settings = {
            "IMAPLOGINTAG": line.split()[0],
            "AUTHENTICATED": "me",
            "TCPREMOTEIP": "::1",
            "TCPREMOTEPORT": "1",
        }
        settings |= {"IMAP_CAPABILITY": capabilities, "IMAP_KEYWORDS": "1", "IMAP_USELOCKS": "1"}
        ours, theirs = socket.socketpair()
        options = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.DEVNULL, "cwd": home}
        env = settings | {"LD_LIBRARY_PATH": LIBRARIES, "HOME": str(home)}
        with ours, running(program, "Maildir", env=env, user="nobody", **options):
            theirs.close()
            yield ours

    make_certificate(folder)
    with relay(folder, log_in) as front:
        yield Server(folder, None, front.port, prefix="INBOX.")


@contextmanager
def cyrus(folder):
    programs, port = unpacked("usr/lib/cyrus/bin/imapd").parent, free_port()
    make_certificate(folder)
    settings = f"""
configdirectory: {folder}/state
partition-default: {folder}/mail
proc_path: {folder}/state/proc
mboxname_lockpath: {folder}/state/lock
cyrus_user: nobody
cyrus_group: nogroup
servername: localhost
altnamespace: no
unixhierarchysep: no
autocreate_quota: 0
sasl_pwcheck_method: auxprop
sasl_auxprop_plugin: sasldb
sasl_sasldb_path: {folder}/passwords
sasl_mech_list: PLAIN
tls_server_cert: {folder}/cert
tls_server_key: {folder}/key
"""
    conf = write(folder / "imapd.conf", settings.encode())
    services = f"""
START {{
  recover cmd="{programs}/ctl_cyrusdb -C {conf} -r"
}}
SERVICES {{
  imaps cmd="{programs}/imapd -C {conf} -s" listen="127.0.0.1:{port}" proto="tcp4"
}}
"""
    for name in ("mail", "state/db", "state/proc", "state/lock", "state/socket"):
        (folder / name).mkdir(parents=True)
    account = ["-p", "-f", folder / "passwords", "-u", "localhost", "me"]
    run(*account, program=needs("saslpasswd2"), input=PASSWORD.encode())
    master = [
        "-C",
        conf,
        "-M",
        write(folder / "cyrus.conf", services.encode()),
        "-p",
        folder / "pid",
    ]
    run("-R", "nobody", folder, program="chown")
    # When it stops, it signals its whole process group.
    env = {"LD_LIBRARY_PATH": LIBRARIES}
    with running(programs / "master", *master, env=env, start_new_session=True):
        wait_until_listening(("127.0.0.1", port))
        yield Server(folder, None, port, prefix="INBOX.")
