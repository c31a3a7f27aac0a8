"""Play an indexed corpus through real folders and `retrain`, with imperfect readers.

Each simulated day, mail is filtered into Junk or the inbox, the reader deals with it, and `retrain`
runs. See docs/accuracy.md.
"""

import os
import random
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import click
from common import Corpus, make_maildir, make_maildirs, print_table

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.jobs.evaluate.metrics import Scored, figures

_DAY_SECONDS = 24 * 3600
_FIRST_HAM, _FIRST_SPAM = 3000, 30
_STAGES = 3


class Reader(NamedTuple):
    """Shares of the missed spam that is moved to Junk or left read in the inbox; the rest is
    deleted. Then of the misfiled ham that is rescued, and of Junk that is opened."""

    moves: float
    leaves: float
    rescues: float
    opens: float


READERS = {
    "moves spam to Junk": Reader(moves=0.9, leaves=0.1, rescues=0.9, opens=0.1),
    "deletes all spam": Reader(moves=0, leaves=0, rescues=0, opens=0),
    "leaves a tenth in the inbox": Reader(moves=0, leaves=0.1, rescues=0, opens=0),
}


def play(corpus: Corpus, folder: Path, reader: Reader, per_day: int) -> Iterator[Scored]:
    """The verdicts on all that follows the mail that the store starts from."""
    ham = [number for number, (is_spam, _) in enumerate(corpus) if not is_spam]
    start = min(ham[: _FIRST_HAM + 1][-1], len(corpus) // 2)
    saved_spam = [each for each in corpus[:start] if each[0]][-_FIRST_SPAM:]
    junk, inbox = make_maildir(folder / "Junk", []), make_maildir(folder / "Inbox", [])
    chance, began = random.Random(0), time.time()
    with Filter(folder / "spamnb.db", config=os.devnull) as spamnb:
        spamnb.train(
            *make_maildirs(folder, [*saved_spam, *(c for c in corpus[:start] if not c[0])])
        )
        spamnb.retrain(junk, inbox)
        for day, first in enumerate(range(start, len(corpus), per_day)):
            now = began + day * _DAY_SECONDS
            for number, (is_spam, path) in enumerate(corpus[first : first + per_day], first):
                message = Path(path).read_bytes()
                yield Scored(is_spam, result := spamnb.classify(message))
                name = _kept_as(reader, is_spam, result.verdict == "spam", chance.random())
                if name:
                    file = folder / name.format(number)
                    file.write_bytes(spamnb.filter(message))
                    os.utime(file, (now, now))
            with patch("time.time", return_value=now + 60):
                spamnb.retrain(junk, inbox)


def _kept_as(reader: Reader, is_spam: bool, was_filed: bool, draw: float) -> str | None:
    in_inbox, in_junk = "Inbox/cur/{}:2,S", "Junk/cur/{}:2,S"
    if was_filed:
        if not is_spam and draw < reader.rescues:
            return in_inbox
        return in_junk if draw < reader.opens else "Junk/new/{}"
    if not is_spam or draw < reader.leaves:
        return in_inbox
    return in_junk if draw < reader.leaves + reader.moves else None


@click.command()
@click.argument("index", type=click.Path(True, path_type=Path))
@click.option("--per-day", default=100, show_default=True)
@click.option("--days", default=90, show_default=True)
def main(index: Path, per_day: int, days: int) -> None:
    """Each cell has a figure for each third of the days."""

    def rows() -> Iterator[list[object]]:
        for name, reader in READERS.items():
            with TemporaryDirectory() as folder:
                verdicts = play(read_index(index), Path(folder), reader, per_day)
                scored = list(islice(verdicts, per_day * days))
            size = -(-len(scored) // _STAGES)
            stages = [scored[start : start + size] for start in range(0, len(scored), size)]
            got = list(map(figures, stages))
            called_ham = [sum(s and r.verdict == "ham" for s, r, *_ in stage) for stage in stages]
            yield [
                name,
                ", ".join(f"{each.missed / max(each.spam, 1):.0%}" for each in got),
                ", ".join(
                    f"{n / max(g.spam, 1):.1%}" for n, g in zip(called_ham, got, strict=True)
                ),
                ", ".join(str(each.misfiled) for each in got),
            ]

    print_table(("Reader", "Spam in the inbox", "Spam called Ham", "Ham misfiled"), rows())


if __name__ == "__main__":
    main()
