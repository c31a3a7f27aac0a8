import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from helpers import READER, SPAMNB, capped, maildir, running, wait_until_listening, write
from synthetic import messages

from spamnb import Filter


@pytest.fixture(scope="session")
def trained_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with Filter(folder / "db", config=os.devnull) as spamnb:
        spamnb.train(*(maildir(folder / label, messages(label, 60)) for label in ("spam", "ham")))
        spamnb.backup(folder / "copy")
    return folder / "copy"


@pytest.fixture
def db(tmp_path, monkeypatch, private_home):
    """Where commands and `Filter()` keep their store. Nothing is there yet."""
    monkeypatch.setenv("SPAMNB_DB", str(tmp_path / "store" / "spamnb.db"))
    return tmp_path / "store" / "spamnb.db"


@pytest.fixture
def spamnb(db):
    with Filter() as opened:
        yield opened


@pytest.fixture
def trained(spamnb, db, trained_original):
    """A filter that knows 60 spam and 60 ham."""
    write(db, trained_original.read_bytes()).chmod(0o600)
    assert spamnb.check(repair=True) == []
    spamnb.close()
    return spamnb


@pytest.fixture
def public():
    """A folder that other users can enter, with a path short enough for sockets."""
    with TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def serve(public, db):
    """Starts `spamnb serve` on a socket, in 150 MB. The process has `socket` and `log` paths."""
    with ExitStack() as stack:

        def start(*options, program=(SPAMNB,)):
            socket, log = public / "spamnb.sock", public / "log"
            errors = stack.enter_context(open(log, "ab"))
            command = [*program, "serve", "--socket", socket, *options]
            process = stack.enter_context(running(*command, stderr=errors, preexec_fn=capped(150)))
            process.socket, process.log = socket, log
            wait_until_listening(socket)
            return process

        yield start


@pytest.fixture(scope="session")
def public_spamnb():
    """A spamnb that other users can run, wherever the checkout and its Python are."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as other users")
    with TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        for package in (
            "spamnb",
            "click",
            "regex",
            "webencodings",
            "publicsuffixlist",
            "selectolax",
        ):
            shutil.copytree(Path(find_spec(package).origin).parent, folder / package)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
            script = f'#!/bin/sh\nPYTHONPATH={folder} exec {python} -P -m spamnb "$@"\n'
            launcher = write(folder / "bin" / "spamnb", script.encode())
            launcher.chmod(0o755)
            trial = subprocess.run([launcher, "--version"], user=READER, capture_output=True)
            if trial.returncode == 0:
                yield launcher
                return
        pytest.skip("needs a Python that other users can run")
