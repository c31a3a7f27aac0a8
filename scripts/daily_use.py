"""A month of mail through real Maildirs and `retrain`, for readers who do little.

Each day mail is filtered and filed, `retrain` runs, the reader deals with the mail, and `retrain`
runs again. See docs/accuracy.md.
"""

import itertools
import os
import random
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
from common import make_maildir, print_table
from readers import (
    DAY_SECONDS,
    DELETED_HAM,
    READERS,
    RESCUED_HAM,
    Month,
    Outcome,
    Reader,
    delivered,
    month,
)

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index


class Home:
    def __init__(self, folder: Path, has_unsure: bool) -> None:
        self.inbox = make_maildir(folder / "Maildir", [])
        self.junk = make_maildir(self.inbox / ".Junk", [])
        self.unsure = make_maildir(self.inbox / ".Unsure", []) if has_unsure else self.inbox
        self.trash = make_maildir(self.inbox / ".Trash", [])
        # Each message as it was delivered, and whether it is spam.
        self.received: list[tuple[bytes, bool]] = []
        self.spamnb = Filter(folder / "spamnb.db", config=os.devnull)
        self._serial = itertools.count()

    def save(self, path: str, is_spam: bool) -> None:
        number, folder = next(self._serial), self.junk if is_spam else self.inbox
        _write(
            folder / f"cur/{number}:2,S", delivered(path, number), time.time() - 40 * DAY_SECONDS
        )

    def deliver(self, path: str, is_spam: bool) -> Path:
        mail = delivered(path, number := next(self._serial))
        result, folder = self.spamnb.classify(mail), self.inbox
        if result.verdict == "spam":
            folder = self.junk
        elif result.verdict == "unsure" and result.probability > 0.5:
            folder = self.unsure
        self.spamnb.recorder(mail, result)()
        self.received.append((stamped := self.spamnb.filter(mail), is_spam))
        return _write(folder / f"new/{number}", stamped, time.time())

    def deal_with(self, file: Path, is_spam: bool, reader: Reader, draw: float) -> None:
        as_read = f"cur/{file.name}:2,S"
        if not file.parent.parent.samefile(self.inbox):
            if not is_spam and draw < RESCUED_HAM:
                file.rename(self.inbox / as_read)
        elif is_spam and draw < reader.drags:
            file.rename(self.junk / as_read)
        elif draw < reader.drags + reader.leaves if is_spam else draw >= DELETED_HAM:
            file.rename(self.inbox / as_read)
        else:
            file.rename(self.trash / as_read)

    def retrain(self) -> None:
        self.spamnb.retrain(self.junk, self.inbox)


def play(
    mail: Month, reader: Reader, has_unsure: bool, weekly: Callable[[Home], None] | None = None
) -> Outcome:
    chance, began, landed = random.Random(0), time.time(), []
    with TemporaryDirectory() as folder:
        home = Home(Path(folder), has_unsure)
        for is_spam, path in mail.saved:
            home.save(path, is_spam)
        home.retrain()
        for day, arriving in enumerate(mail.days, 1):
            with patch("time.time", return_value=began + day * DAY_SECONDS):
                files = [(is_spam, home.deliver(path, is_spam)) for is_spam, path in arriving]
                home.retrain()
            with patch("time.time", return_value=began + (day + 0.5) * DAY_SECONDS):
                for is_spam, file in files:
                    landed.append((is_spam, file.parent.parent.name))
                    home.deal_with(file, is_spam, reader, chance.random())
                home.retrain()
                if weekly and day % 7 == 0:
                    weekly(home)
        home.spamnb.close()
    return Outcome(*map(landed.count, [(True, "Maildir"), (False, ".Junk"), (False, ".Unsure")]))


def _write(file: Path, data: bytes, arrived: float) -> Path:
    file.write_bytes(data)
    os.utime(file, (arrived, arrived))
    return file


def _cell(index: Path, reader: Reader, has_unsure: bool, draws: int) -> str:
    months = (month(read_index(index), seed, saved=(10, 300)) for seed in range(draws))
    outcomes = [play(each, reader, has_unsure) for each in months]
    return " / ".join(f"{mean(column):.3g}" for column in zip(*outcomes, strict=True))


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--draws", default=3, show_default=True)
def main(indexes: tuple[Path, ...], draws: int) -> None:
    """Of 300 spam and 600 ham: spam in the inbox / ham in Junk / ham in Unsure."""
    with ProcessPoolExecutor() as pool:
        rows = {
            name + ", with Unsure" * has_unsure: [
                pool.submit(_cell, index, reader, has_unsure, draws) for index in indexes
            ]
            for has_unsure in (False, True)
            for name, reader in READERS.items()
        }
        print_table(
            ["The reader", *(index.resolve().parent.name for index in indexes)],
            ([name, *(each.result() for each in cells)] for name, cells in rows.items()),
        )


if __name__ == "__main__":
    main()
