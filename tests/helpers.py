import json
import os
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from common import SPAMNB, mbox_entry
from synthetic import message

ROOT = Path(__file__).parent.parent
BOGOFILTER = f"{SPAMNB}-bogofilter"
SPAM, HAM, STRANGE = message("spam", 9000), message("ham", 9000), b"Subject: zz\n\nzz yy\n"
# To a trained store, this is more likely spam than not, but short of Spam.
DOUBTFUL = b"From: new@example.com\nTo: reader@example.net\n\nword1 word2 offer1 offer2 offer3\n"
DAY = 24 * 3600
# Only something that hangs takes so long, on any machine.
PATIENCE = int(os.environ.get("SPAMNB_PATIENCE", 600))
# Ids that belong to no account.
OWNER, READER = 54321, 54322


def run(*arguments, input=b"", status=0, program=SPAMNB, **options):
    command = [program, *map(os.fspath, arguments)]
    done = subprocess.run(command, input=input, capture_output=True, timeout=PATIENCE, **options)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    assert status is None or done.returncode == status, (done.stdout[-500:], done.stderr[-500:])
    return done


def json_lines(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--json", **options).stdout.splitlines()]


def counts(spamnb):
    stats = spamnb.stats(telling=0)
    return stats["spam"], stats["ham"]


def sql(db, statement):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(statement).fetchall()


def write(path, data, age_days=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    if age_days:
        os.utime(path, (time.time() - age_days * DAY,) * 2)
    return path


def maildir(path, mails=(), age_days=10):
    for box in ("cur", "new", "tmp"):
        (path / box).mkdir(parents=True, exist_ok=True)
    for number, mail in enumerate(mails):
        write(path / "cur" / f"{number:05}.x:2,S", mail, age_days)
    return path


def mbox(mails):
    return b"".join(map(mbox_entry, mails))


def needs(*programs):
    path = f"{os.environ['PATH']}:/usr/sbin"
    found = [shutil.which(program, path=path) for program in programs]
    if not all(found):
        pytest.skip(f"needs {' and '.join(programs)}")
    return found[0]


def corpus(name):
    folder = Path(os.environ.get("SPAMNB_CORPORA", "/nonexistent"), name)
    if not folder.is_dir():
        pytest.skip(f"needs the {name} corpus under $SPAMNB_CORPORA")
    return folder


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return outcome


def connect(address):
    client = socket.socket(socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX)
    try:
        client.connect(address if isinstance(address, tuple) else str(address))
    except OSError:
        client.close()
        return None
    client.settimeout(PATIENCE)
    return client


def wait_until_listening(address):
    wait_for(lambda: connect(address)).close()


@contextmanager
def running(*command, **options):
    with subprocess.Popen([os.fspath(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(PATIENCE)


def capped(megabytes):
    """For `preexec_fn`: the kernel refuses the process more memory. `filter` has no deadline."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6,) * 2)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])

    return cap


def peak_megabytes(*arguments, cap, stdin, stdout):
    """Through a small parent, since a child starts with its parent's peak."""
    probe = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    with open(stdin, "rb") as source, open(stdout, "wb") as sink:
        command = [sys.executable, "-c", probe, SPAMNB, *arguments]
        done = subprocess.run(
            command, stdin=source, stdout=sink, stderr=subprocess.PIPE, check=True, preexec_fn=cap
        )
    return int(done.stderr) / (1e6 if sys.platform == "darwin" else 1e3)
