"""Time every command on a store of many distinct messages derived from a corpus."""

import os
import re
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from common import SPAMNB, Corpus, label, mbox_entry, print_table
from timing import Command, cost

from spamnb.jobs.evaluate.corpus import read_index

_IN_MAILDIR = 50_000
_NEW = 50
_LIBRARY = """import sys, spamnb
with spamnb.Filter(sys.argv[1]) as f:
    for path in sys.argv[2:]:
        f.classify(open(path, "rb").read())"""


def derived(corpus: Corpus, count: int) -> Iterator[tuple[bool, bytes]]:
    """The corpus over and over. Each round has its own long words, so the vocabulary grows too."""
    for number, (is_spam, path) in enumerate(islice(cycle(corpus), count)):
        mail = Path(path).read_bytes()
        if turn := number // len(corpus):
            mail = re.sub(rb" ([a-z]{9}[a-z]*) ", rb" \g<1>%d " % turn, mail)
        yield is_spam, mbox_entry(mail.rstrip() + b"\nnumber%d\n" % number)


def steps(corpus: Corpus, count: int, folder: Path) -> Iterator[list[object]]:
    def timed(name: str, *arguments: str | Path, db: str = "db", **streams: Path) -> list[object]:
        command: Command = [SPAMNB, "--db", folder / db, *arguments]
        return [
            name,
            cost(command, streams.get("stdin", os.devnull), streams.get("out", os.devnull)),
        ]

    def deliver(number: int, is_spam: bool, entry: bytes) -> None:
        file = folder / "maildir" / label(is_spam) / "cur" / f"{number}:2,S"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(entry)
        os.utime(file, (0, 0))

    boxes, in_maildir = (folder / "spam", folder / "ham"), min(count - _NEW, _IN_MAILDIR)
    with open(boxes[0], "wb") as spam, open(boxes[1], "wb") as ham:
        later: list[tuple[int, bool, bytes]] = []
        for number, (is_spam, entry) in enumerate(derived(corpus, count)):
            (spam if is_spam else ham).write(entry)
            if number < in_maildir:
                deliver(number, is_spam, entry)
            elif len(later) < _NEW:
                later.append((number, is_spam, entry))
    size = sum(box.stat().st_size for box in boxes) / 1e9
    one = folder / "one"
    one.write_bytes(Path(corpus[1][1]).read_bytes())
    yield timed(f"train, mboxes of {size:.2f} GB", "train", "--spam", boxes[0], "--ham", boxes[1])
    yield ["store", f"{(folder / 'db').stat().st_size / count / 1000:.2f} kB a message"]
    yield timed("classify, the same", "classify", *boxes)
    for command in (["filter"], ["explain"], ["train", "--spam", "-"], ["forget"]):
        yield timed(" ".join(command), *command, stdin=one)
    sample = [path for _, path in corpus[:: len(corpus) // 1000 or 1][:1000]]
    yield [
        f"library, {len(sample)} messages",
        cost([sys.executable, "-c", _LIBRARY, folder / "db", *sample]),
    ]
    yield timed("stats", "stats")
    yield timed("check", "check")
    yield timed("backup", "backup", folder / "backup")
    yield timed("export", "export", out=folder / "export")
    yield timed("import", "import", db="imported", stdin=folder / "export")
    yield timed("prune, a tenth of the larger class", "prune", "--keep", str(_most(corpus, count)))
    retrain = ["retrain", *(f"--{name}={folder}/maildir/{name}" for name in ("spam", "ham"))]
    yield timed(f"retrain, {in_maildir:,} in Maildirs", *retrain, db="followed")
    yield timed("retrain, nothing new", *retrain, db="followed")
    for each in later:
        deliver(*each)
    yield timed(f"retrain, {_NEW} new", *retrain, db="followed")


def _most(corpus: Corpus, count: int) -> int:
    spam = sum(is_spam for is_spam, _ in islice(cycle(corpus), count))
    return max(spam, count - spam) * 9 // 10


@click.command()
@click.argument("index", type=click.Path(True, path_type=Path))
@click.option("--messages", "count", default=400_000, show_default=True)
def main(index: Path, count: int) -> None:
    with TemporaryDirectory() as folder:
        print_table(("Step", f"{count:,} messages"), steps(read_index(index), count, Path(folder)))


if __name__ == "__main__":
    main()
