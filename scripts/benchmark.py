"""Time whole commands beside bogofilter, in turns in one run. See docs/speed.md."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import click
from common import SPAMNB, Bogofilter, Corpus, make_maildirs, mbox_entry, print_table
from hard_mail import HARD_MAIL
from timing import Command, Cost, cost, in_turns, together

from spamnb.jobs.evaluate.corpus import read_index

Rows = Iterator[list[object]]
IMPORTS = [sys.executable, "-c", "import click, sqlite3, regex, hashlib"]
_COLD_RUNS = 41
_SOAK_REQUESTS = 100_000


class Bench:
    """A corpus as Maildirs and mboxes, with both filters trained on its first half."""

    def __init__(self, index: Path, folder: Path, spare_ham: Corpus, rounds: int) -> None:
        self.index, self.name, self.folder = index, index.resolve().parent.name, folder
        self.rounds, self.corpus = rounds, read_index(index)
        self.boxes = {"Maildir": make_maildirs(folder, self.corpus)}
        self.boxes["mbox"] = (folder / "spam.mbox", folder / "ham.mbox")
        for kind, box in zip((True, False), self.boxes["mbox"], strict=True):
            mails = (Path(path).read_bytes() for is_spam, path in self.corpus if is_spam == kind)
            box.write_bytes(b"".join(map(mbox_entry, mails)))
        learnt = self.corpus[: len(self.corpus) // 2]
        self.unseen = [path for _, path in self.corpus[len(learnt) :: len(learnt) // 500 or 1]]
        if all(is_spam for is_spam, _ in learnt):
            learnt += spare_ham[: len(learnt)]
        spam, ham = make_maildirs(folder / "half", learnt)
        self.spamnb: Command = [SPAMNB, "--db", folder / "spamnb.db"]
        cost([*self.spamnb, "train", "--spam", spam, "--ham", ham])
        self.bogofilter = Bogofilter(folder / "bogofilter")
        self.bogofilter.learn(spam, is_spam=True)
        self.bogofilter.learn(ham, is_spam=False)

    def batches(self) -> Rows:
        for kind, boxes in self.boxes.items():
            flags = ["-M", "-B"] if kind == "mbox" else ["-B"]
            for name, runs in {
                "classify": (
                    partial(_repeat, [*self.spamnb, "classify", *boxes]),
                    partial(_repeat, [*self.bogofilter.command, "-T", *flags, *boxes]),
                ),
                "train": (partial(self._train, boxes), partial(self._register, boxes, flags)),
            }.items():
                ours, theirs = in_turns(self.rounds, *runs)
                yield [
                    name,
                    f"{self.name}, {kind}",
                    ours,
                    theirs,
                    f"{theirs.wall / ours.wall:.2f}x",
                ]

    def cold(self) -> Rows:
        commands: dict[str, Command] = {
            "imports alone": IMPORTS,
            "filter": [*self.spamnb, "filter"],
            "classify": [*self.spamnb, "classify"],
            "spamnb-bogofilter -p": [f"{SPAMNB}-bogofilter", "-p", "-d", self.folder],
            "train --spam -": [*self.spamnb, "train", "--spam", "-"],
            "bogofilter -p": [*self.bogofilter.command, "-p"],
        }
        costs = in_turns(
            _COLD_RUNS, *(partial(self._one, each, True) for each in commands.values())
        )
        for name, each in zip(commands, costs, strict=True):
            yield [name, self.name, each, f"{each.wall / costs[0].wall:.2f}x"]

    def server(self) -> Rows:
        mails = [Path(path).read_bytes() for path in self.unseen]
        with self._serving() as (address, _):
            bogofilter = partial(self._one, self.bogofilter.command, False)
            ours, theirs = in_turns(
                len(mails), lambda n: Cost(_request(address, mails[n]), 0, 0), bogofilter
            )
        with self._serving() as (address, _):
            delays = sorted(_request(address, mail) for mail in mails)
        with self._serving() as (address, _):
            spamc = partial(self._one, ["spamc", "-x", "-c", "-U", address], False)
            client, process = in_turns(len(mails), spamc, bogofilter)
        yield [
            self.name,
            f"{ours.wall * 1000:.2f} ms",
            f"{delays[len(delays) * 99 // 100] * 1000:.1f} ms",
            f"{theirs.wall * 1000:.2f} ms",
            f"{theirs.wall / ours.wall:.2f}x",
            f"{client.wall / process.wall:.2f}x",
        ]

    def soak(self) -> Rows:
        with self._serving() as (address, pid):
            sizes = []
            for number in range(_SOAK_REQUESTS):
                mail = Path(self.corpus[number % len(self.corpus)][1]).read_bytes()
                _request(address, b"Subject: unique%d\n%b" % (number, mail))
                if (number + 1) % (_SOAK_REQUESTS // 5) == 0:
                    status = Path(f"/proc/{pid}/status").read_text()
                    sizes.append(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) // 1000)
        yield [self.name, ", ".join(map(str, sizes))]

    def evaluate(self) -> Rows:
        if len({is_spam for is_spam, _ in self.corpus}) == 2:
            ours = cost([SPAMNB, "evaluate", "--index", self.index])
            started = time.perf_counter()
            Bogofilter(self.folder / "online").stream(self.corpus, "all")
            theirs = time.perf_counter() - started
            yield [self.name, ours, f"{theirs:.3g} s", f"{theirs / ours.wall:.2f}x"]

    def hard(self) -> Rows:
        for name, make in HARD_MAIL.items():
            (self.folder / "hard").write_bytes(make())
            yield [name, cost([*self.spamnb, "filter"], self.folder / "hard")]

    def _one(self, command: Command, memory: bool, number: int) -> Cost:
        return cost(command, self.unseen[number * 7 % len(self.unseen)], memory=memory)

    def _train(self, boxes: tuple[Path, Path], _: int) -> Cost:
        with TemporaryDirectory(dir=self.folder) as empty:
            return cost(
                [SPAMNB, "train", "--db", f"{empty}/db", "--spam", boxes[0], "--ham", boxes[1]]
            )

    def _register(self, boxes: tuple[Path, Path], flags: list[str], _: int) -> Cost:
        with TemporaryDirectory(dir=self.folder) as empty:
            steps = [(flag, box) for flag, box in zip(("-s", "-n"), boxes, strict=True)]
            command = ["bogofilter", "-C", "-d", empty]
            return together(*(cost([*command, flag, *flags, box]) for flag, box in steps))

    @contextmanager
    def _serving(self) -> Iterator[tuple[str, int]]:
        address = str(self.folder / "socket")
        command = [*self.spamnb, "serve", "--socket", address]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while not os.path.exists(address) and server.poll() is None:
                    time.sleep(0.1)
                yield address, server.pid
            finally:
                server.terminate()


def _repeat(command: Command, _: int) -> Cost:
    return cost(command)


def _request(address: str, mail: bytes) -> float:
    started = time.perf_counter()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
        client.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(mail), mail))
        if b"Spam: " not in client.recv(4096):
            raise RuntimeError("the server refused a request")
    return time.perf_counter() - started


# Each part's heading, and whether it runs on every corpus or only the first.
PARTS = {
    "batches": (("Command", "Mail", "spamnb", "bogofilter", "Speed"), True),
    "cold": (("Command", "Store", "Cost", "Against the imports"), True),
    "server": (("Mail", "Median", "99%", "bogofilter process", "Speed", "spamc's time"), True),
    "evaluate": (("Mail", "evaluate", "bogofilter", "Speed"), True),
    "hard": (("Message", "filter"), False),
    "soak": (("Mail", f"MB after each fifth of {_SOAK_REQUESTS:,} requests"), False),
}


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--part", "parts", multiple=True, type=click.Choice(list(PARTS)))
@click.option("--rounds", default=3, show_default=True, help="For each batch command.")
def main(indexes: tuple[Path, ...], parts: tuple[str, ...], rounds: int) -> None:
    """A corpus without ham borrows some from the first, so that there is a model to score with."""
    spare_ham = [each for each in read_index(indexes[0]) if not each[0]]
    with TemporaryDirectory() as scratch:
        benches = [Bench(i, Path(mkdtemp(dir=scratch)), spare_ham, rounds) for i in indexes]
        for part in parts or PARTS:
            heading, on_all = PARTS[part]
            chosen = benches if on_all else benches[:1]
            print_table(heading, (row for bench in chosen for row in getattr(bench, part)()))


if __name__ == "__main__":
    main()
