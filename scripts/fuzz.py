"""Seeded mutation fuzzing of the project's own readers. Each target asserts its invariants.

Give paths of real mail to start from, or it starts from made-up messages.
"""

import asyncio
import io
import random
import re
import socket
import time
import zlib
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from synthetic import message

from spamnb import Filter, StoreError, limits
from spamnb.mail.identity import digest
from spamnb.mail.message import parse
from spamnb.mail.stamp import stamp
from spamnb.servers.client import Client
from spamnb.servers.people import People
from spamnb.servers.scoring import Filters
from spamnb.servers.site import Site
from spamnb.servers.spamd import Spamd
from spamnb.servers.tally import Tally
from spamnb.sources.mbox import read_mbox
from spamnb.sources.reader import MailFile, read_file

_FRAGMENTS = [
    *(
        b"\n",
        b"\r\n",
        b"\r",
        b"\n\n",
        b"\n ",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
        b"\x1f\x8b\x08",
        b":",
    ),
    *(b"\nFrom a@b Mon Jan  1 00:00:00 2001\nTo: c\n", b"\n>From ", b"\nContent-Length: 12\n"),
    *(b"\nX-Spamnb: Ham\n", b"\nx-spamnb :\n\tfolded\n", b"\n--b\n", b"\n--b--\n", b"-1", b"1e999"),
    *(b"=?utf-7?b?", b"=?utf-16?q?=D8", b"=?iso-2022-kr?q?=1B$", b"?=", b"+2AA-", b"9" * 5000),
    *(b"<", b">", b"<!--", b"<style>", b"&#", b"&#x0;", b"&#xd800;", b'="', b"<p hidden>", b"\\x"),
    *("\u0301\u200d\u3099ｶﬃ\u2028\x85".encode(), b"\nbegin 644 a\nM````\n"),
    *(
        b"\nContent-Type: " + kind + b"\n"
        for kind in (
            *(b"text/html", b"multipart/mixed; boundary=b", b"message/rfc822"),
            *(
                b"text/plain; charset=" + name
                for name in (b"utf-7", b"utf-16", b"gbk", b"hz-gb-2312")
            ),
        )
    ),
    *(
        b"\nContent-Transfer-Encoding: " + e + b"\n"
        for e in (b"base64", b"quoted-printable", b"uue")
    ),
]
_SLOW_SECONDS = 2
_SOCKET_BYTES = 100_000


def mutate(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.randint(0, 8)):
        at = chance.randint(0, min(len(data), chance.choice((0, 200, len(data)))))
        if chance.random() < 0.5:
            at = max(data.rfind(b"\n", 0, at), 0)
        end = at + chance.choice((0, 0, 0, 1, 9, 99))
        insert = chance.choice([*[chance.choice(_FRAGMENTS)] * 6, b"", chance.randbytes(3)])
        data = data[:at] + insert * chance.choice((1, 1, 1, 1, 40)) + data[end:]
    return data if chance.random() < 0.9 else data[: chance.randint(0, len(data))]


def _trickle(data: bytes, chance: random.Random) -> Callable[[int], bytes]:
    stream, most = io.BytesIO(data), chance.choice((3, 50, 5000))
    return lambda size: stream.read(min(size, chance.randint(1, most)))


def tokenizer(data: bytes, chance: random.Random, folder: Path) -> None:
    data = mutate(data, chance)
    digest(parse(data))
    for token in Filter.tokens(data):
        assert token.split() == [token] and len(token) <= limits.FEATURE_CHARS, token
        assert not re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", token), token


def splice(data: bytes, chance: random.Random, folder: Path) -> None:
    data = mutate(data, chance)
    cut = chance.randint(min(len(data), 50_000), len(data))
    own = ("X-Spamnb", "0wn")
    out = b"".join(stamp(data[:cut], [own], [data[cut:]]))
    before, after = re.split(rb"X-Spamnb: 0wn\r?\n", out)
    assert data.startswith(before)
    # The same again, the slow and plain way.
    kept, in_headers, dropping = [], True, False
    for line in re.findall(rb"[^\n]*\n|[^\n]+", data[len(before) :]):
        in_headers &= line not in (b"\n", b"\r\n")
        if not (dropping and line[:1] in b" \t"):
            dropping = in_headers and bool(re.match(rb"(?i)x-spamnb[ \t]*:", line))
        kept += [] if dropping else [line]
    assert after == b"".join(kept)
    rest = iter(partial(_trickle(data[len(before) :], chance), 9999), b"")
    assert b"".join(stamp(b"", [own], rest)).partition(b"\n")[2] == after


def mailbox(data: bytes, chance: random.Random, folder: Path) -> None:
    data = mutate((b"From a@b Mon Jan  1 00:00:00 2001\n" + data + b"\n") * 3, chance)
    found = list(read_mbox(io.BytesIO(data).read))
    assert found == list(read_mbox(_trickle(data, chance)))
    for each, (start, end) in zip(
        found, pairwise([*(m.start for m in found), len(data)]), strict=True
    ):
        assert data[start:end].endswith(each.data)
    (folder / "box").write_bytes(data)
    assert list(read_file(MailFile(str(folder / "box"))))


def spamd(data: bytes, chance: random.Random, folder: Path) -> None:
    verb = chance.choice(
        (
            b"CHECK",
            b"PROCESS",
            b"HEADERS",
            b"REPORT",
            b"SYMBOLS",
            b"TELL",
            b"PING",
            b"VERDICTS",
            b"SENT",
        )
    )
    headers = b"User: a\r\nSet: local\r\nMessage-class: spam\r\n"
    if chance.random() < 0.3:
        data, headers = zlib.compress(data), headers + b"Compress: zlib\r\n"
    wire = b"%b SPAMC/1.5\r\n%bContent-length: %d\r\n\r\n%b" % (verb, headers, len(data), data)
    ours, theirs = socket.socketpair()
    with ours, theirs, Filter(folder / "spamd.db") as spamnb, redirect_stderr(io.StringIO()) as log:
        theirs.sendall(wire := mutate(wire, chance)[:_SOCKET_BYTES])
        theirs.shutdown(socket.SHUT_WR)
        filters = Filters(spamnb, per_user=True)
        people = People(filters, Site(spamnb.settings), None)
        service = Spamd(filters, people, Tally(), None, allow_learning=True)
        asyncio.run(service.attend(Client(ours, idle_seconds=1)))
        assert (
            not wire or wire.startswith(b"SKIP") or re.match(rb"SPAMD/1.. (?!74)", theirs.recv(99))
        )
        assert log.getvalue().count("\n") <= 1


def importer(data: bytes, chance: random.Random, folder: Path) -> None:
    with TemporaryDirectory(dir=folder) as scratch, Filter(Path(scratch, "db")) as spamnb:
        spamnb.learn(b"Subject: any\n" + data, "spam")
        spamnb.learn(message("ham", 0), "ham")
        spamnb.export(text := io.StringIO())
        damaged = mutate(text.getvalue().encode(), chance).decode(errors="surrogateescape")
        with suppress(StoreError):
            spamnb.import_(io.StringIO(damaged), replace=True)
        assert spamnb.check() == []
        assert 0 <= spamnb.classify(data).probability <= 1


TARGETS = {target.__name__: target for target in (tokenizer, splice, mailbox, spamd, importer)}


def run_case(target: str, seed: int, samples: list[bytes], folder: Path) -> None:
    chance = random.Random(seed)
    TARGETS[target](chance.choice(samples), chance, folder)


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(True, path_type=Path))
@click.option("--seconds", default=30.0, show_default=True, help="For each target.")
@click.option("--seed", "first_seed", default=0)
def main(paths: tuple[Path, ...], seconds: float, first_seed: int) -> None:
    files = [file for path in paths for file in sorted(path.rglob("*")) if file.is_file()]
    samples = [file.read_bytes()[:20_000] for file in files] or [message("spam", 0)]
    failures = 0
    for target in TARGETS:
        seed, deadline = first_seed, time.monotonic() + seconds
        with TemporaryDirectory() as folder:
            while (started := time.monotonic()) < deadline and failures < 20:
                try:
                    run_case(target, seed, samples, Path(folder))
                    assert time.monotonic() - started < _SLOW_SECONDS, "slow"
                except Exception as error:
                    failures += 1
                    click.echo(f"{target}, seed {seed}: {error!r:.300}")
                seed += 1
        click.echo(f"{target}: {seed - first_seed} cases")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
