"""People who deal with their mail as most do, and a stream of mail for them."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from common import Corpus

DAY_SECONDS = 24 * 3600
# Shares of their good mail that people delete once read, and rescue if it was filed away.
DELETED_HAM, RESCUED_HAM = 0.3, 0.7


class Reader(NamedTuple):
    """Shares of the inbox's spam that are dragged to Junk, and left. The rest is deleted."""

    drags: float
    leaves: float = 0


READERS = {
    "drags spam to Junk": Reader(drags=1),
    "deletes spam": Reader(drags=0),
    "leaves a tenth, deletes the rest": Reader(drags=0, leaves=0.1),
}


class Month(NamedTuple):
    """The mail that lies in the folders at the start, and that of each day."""

    saved: Corpus
    days: Sequence[Corpus]


class Outcome(NamedTuple):
    spam_in_inbox: float = 0
    ham_in_junk: float = 0
    ham_in_unsure: float = 0


def month(
    corpus: Corpus, seed: int, saved: tuple[int, int], arriving: tuple[int, int] = (300, 600)
) -> Month:
    """Sizes are of spam and then ham. What is saved comes from the corpus's first half."""
    chance, half = random.Random(seed), len(corpus) // 2

    def drawn(part: Corpus, sizes: tuple[int, int]) -> Iterator[int]:
        for is_spam, size in zip((True, False), sizes, strict=True):
            yield from chance.sample([n for n, it in enumerate(part) if it[0] == is_spam], size)

    new = [corpus[half + number] for number in sorted(drawn(corpus[half:], arriving))]
    days = [new[day * len(new) // 30 : (day + 1) * len(new) // 30] for day in range(30)]
    return Month([corpus[number] for number in drawn(corpus[:half], saved)], days)


def delivered(path: str, serial: int) -> bytes:
    """Corpora hold repeats, which a server would have given Received lines of their own."""
    data = Path(path).read_bytes()
    if data.startswith(b"From "):
        data = data.partition(b"\n")[2]
    return b"Received: by store.example.net with LMTP id %d\n%b" % (serial, data)
