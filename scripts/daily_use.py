"""Play an indexed corpus through real folders and `retrain`, with an imperfect reader.

Each simulated day, mail is filtered into Junk or the inbox, the reader reads the inbox and fixes
most mistakes, and `retrain` runs. Mistakes that aren't fixed stay where they are. See
docs/accuracy.md.
"""

import os
import random
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
from common import Corpus, make_maildir, print_table

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.jobs.evaluate.metrics import Scored, figures

_DAY_SECONDS = 24 * 3600
# The reader glances at Junk for good mail, but opens only this share of it.
_JUNK_OPENED = 0.1
_STAGES = 4


def play(corpus: Corpus, folder: Path, per_day: int, fixes: float) -> Iterator[Scored]:
    boxes = {
        kind: make_maildir(folder / name, []) for kind, name in ((True, "Junk"), (False, "In"))
    }
    chance = random.Random(0)
    with Filter(folder / "spamnb.db", config=os.devnull) as spamnb:
        for start in range(0, len(corpus), per_day):
            now = time.time() + start // per_day * _DAY_SECONDS
            for number, (is_spam, path) in enumerate(corpus[start : start + per_day], start):
                message = Path(path).read_bytes()
                result = spamnb.classify(message)
                yield Scored(is_spam, result)
                in_junk = is_spam if chance.random() < fixes else result.verdict == "spam"
                is_read = not in_junk or result.verdict != "spam" or chance.random() < _JUNK_OPENED
                file = boxes[in_junk] / "cur" / f"{number}:2,{'S' * is_read}"
                file.write_bytes(spamnb.filter(message))
                os.utime(file, (now, now))
            with patch("time.time", return_value=now + 1):
                spamnb.retrain(boxes[True], boxes[False])
        assert spamnb.check() == []


@click.command()
@click.argument("index", type=click.Path(True, path_type=Path))
@click.option("--per-day", default=300, show_default=True)
@click.option("--fixes", default=0.9, show_default=True, help="The share of mistakes put right.")
def main(index: Path, per_day: int, fixes: float) -> None:
    with TemporaryDirectory() as folder:
        scored = list(play(read_index(index), Path(folder), per_day, fixes))
    size, rows = -(-len(scored) // _STAGES), []
    for start in range(0, len(scored), size):
        got = figures(scored[start : start + size])
        counts = (f"{got.missed} of {got.spam}", f"{got.misfiled} of {got.ham}")
        rows.append((start // size + 1, f"{got.one_minus_roca_percent or 0:.4f}", *counts))
    print_table(("Quarter", "(1−ROCA)%", "Spam missed", "Ham misfiled"), rows)


if __name__ == "__main__":
    main()
