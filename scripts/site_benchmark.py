"""Time running servers on a corpus: spamd's protocol, the milter's, and SMTP."""

import re
import smtplib
import socket
import struct
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import click
from common import print_table

from spamnb.jobs.evaluate.corpus import read_index

_CLIENTS = 4
_BODY_BYTES = 65535
# Version 6, every action, and no replies to headers or body.
_OFFER = struct.pack("!III", 6, 0x1FF, 0x80 | 0x40000 | 0x80000)


def spamd(port: int, mail: bytes) -> None:
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(mail), mail))
        assert b"Spam: " in server.makefile("rb").read()


def milter(port: int, mail: bytes, recipient: str = "reader@example.net") -> None:
    with socket.create_connection(("127.0.0.1", port)) as server:
        packets = _packets(mail, recipient.encode())
        server.sendall(b"".join(len(each).to_bytes(4) + each for each in packets))
        assert b"X-Spamnb" in server.makefile("rb").read()


def smtp(port: int, mail: bytes) -> None:
    with smtplib.SMTP("127.0.0.1", port, "client.example.org") as server:
        server.sendmail("a@example.org", "reader@example.net", mail)


def as_sent(path: str) -> bytes:
    return re.sub(rb"\r?\n", b"\r\n", re.sub(rb"^From .*\n", b"", Path(path).read_bytes()))


def _packets(mail: bytes, recipient: bytes) -> Iterator[bytes]:
    head, _, body = mail.partition(b"\r\n\r\n")
    yield from (b"O" + _OFFER, b"M<a@example.org>\0", b"R<%b>\0" % recipient)
    for field in re.split(rb"\r\n(?![ \t])", head):
        yield b"L" + field.replace(b":", b"\0", 1) + b"\0"
    yield b"N"
    yield from (b"B" + body[at : at + _BODY_BYTES] for at in range(0, len(body), _BODY_BYTES))
    yield from (b"E", b"Q")


@click.command()
@click.argument("index", type=click.Path(True, path_type=Path))
@click.argument("servers", nargs=-1, required=True)
@click.option("--messages", default=300, show_default=True, help="The last so many of the corpus.")
def main(index: Path, servers: tuple[str, ...], messages: int) -> None:
    """Each server is spamd:PORT, milter:PORT or smtp:PORT, on this machine."""
    mails = [as_sent(path) for _, path in read_index(index)[-messages:]]
    rows = []
    for server in servers:
        kind, _, port = server.partition(":")
        send, times = partial({"spamd": spamd, "milter": milter, "smtp": smtp}[kind], int(port)), []
        for mail in mails:
            started = time.perf_counter()
            send(mail)
            times.append(time.perf_counter() - started)
        started = time.perf_counter()
        with ThreadPoolExecutor(_CLIENTS) as pool:
            list(pool.map(send, mails))
        rate = len(mails) / (time.perf_counter() - started)
        rows.append([server, f"{median(times) * 1000:.1f} ms", f"{rate:.0f}"])
    print_table(["Server", "Median, one client", f"Messages a second, {_CLIENTS} clients"], rows)


if __name__ == "__main__":
    main()
