"""Time setup, imap and review on a real Dovecot that is 50 ms away. It needs root.

See docs/speed.md.
"""

import os
import random
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from common import SPAMNB, Corpus, make_maildir, print_table
from timing import Cost, cost

from spamnb.jobs.evaluate.corpus import read_index

_LATENCY_SECONDS = 0.05
_FOLDER_MESSAGES, _NEW_MESSAGES = 2500, 50
_MONTH_SECONDS = 30 * 24 * 3600


def distant(port: int) -> int:
    """A port whose clients reach that one, with each request held back."""
    listener = socket.create_server(("127.0.0.1", 0))

    def carry(client: socket.socket) -> None:
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                side = select.select([client, server], [], [])[0][0]
                if side is client:
                    time.sleep(_LATENCY_SECONDS)
                if not (data := side.recv(1 << 20)):
                    return
                (server if side is client else client).sendall(data)

    def accept() -> None:
        while True:
            threading.Thread(target=carry, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])


def fill(home: Path, corpus: Corpus, owner: int) -> None:
    """A sixth of the mail is spam. The rest lies in folders of an ordinary size."""
    spam, ham = ([path for is_spam, path in corpus if is_spam == kind] for kind in (True, False))
    names = ["", *(f".Archive{number}" for number in range(1, len(ham) // _FOLDER_MESSAGES))]
    for number, name in enumerate(names):
        make_maildir(home / name, ham[number :: len(names)])
    make_maildir(home / ".Junk", spam)
    for file in home.rglob("*"):
        os.utime(file, (time.time() - _MONTH_SECONDS,) * 2)
    subprocess.run(["chown", "-R", f"{owner}:{owner}", home.parent], check=True)


def costs(server: Any, saved: Corpus, new: Corpus) -> Iterator[tuple[str, Cost]]:
    helpers, folder = import_module("helpers"), server.folder
    fill(home := folder / "mail" / "me" / "Maildir", saved, helpers.OWNER)
    port, password = str(distant(server.tls_port)), server.table()["password_command"]
    spamnb = [SPAMNB, "--db", folder / "db", "--config", folder / "config"]
    login = ["--address", "me", "--host", "localhost", "--port", port, "--ca-file", folder / "cert"]
    yield "setup", cost([*spamnb, "setup", "--yes", *login, "--password-command", password])
    spamnb[2] = folder / "other" / "db"
    yield "imap, the first run", cost([*spamnb, "imap"])
    yield "imap, nothing new", cost([*spamnb, "imap"])
    for number, (_, path) in enumerate(new):
        os.chown(shutil.copyfile(path, home / "new" / str(number)), helpers.OWNER, helpers.OWNER)
    yield f"imap, {len(new)} new", cost([*spamnb, "imap"])
    yield "review, ten questions", cost([*spamnb, "review"])
    yield "status", cost([*spamnb, "status"])


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--messages", "sizes", multiple=True, default=(3000, 30_000), help="Repeatable.")
def main(indexes: tuple[Path, ...], sizes: tuple[int, ...]) -> None:
    """The mail is drawn from all the corpora."""
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    mail = [each for index in indexes for each in read_index(index)]
    random.Random(0).shuffle(mail)
    new, rest = mail[:_NEW_MESSAGES], mail[_NEW_MESSAGES:]
    spam, ham = ([each for each in rest if each[0] == kind] for kind in (True, False))
    columns = []
    for size in sizes:
        with TemporaryDirectory(dir="/tmp") as folder:
            os.chmod(folder, 0o755)
            with import_module("imap_server").imap_server(Path(folder)) as server:
                columns.append(dict(costs(server, spam[: size // 6] + ham[: size * 5 // 6], new)))
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table(["Command", *(f"{size:,} messages" for size in sizes)], rows)


if __name__ == "__main__":
    main()
