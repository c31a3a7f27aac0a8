"""A month of mail at a provider, through `spamnb imap` and a real Dovecot. It needs root.

Each day mail arrives, `imap` runs, the reader deals with the mail, and `imap` runs again.
See docs/accuracy.md.
"""

import itertools
import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from importlib import import_module
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import click
from common import print_table
from imapclient import SEEN
from readers import DAY_SECONDS, DELETED_HAM, RESCUED_HAM, Month, Outcome, delivered, month

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index

_SAVED, _ARRIVING = (10, 93), (180, 300)


class Household(NamedTuple):
    """A phone marks half of the new mail read. A provider files two thirds of the spam itself."""

    drags: bool
    has_unsure: bool = False
    has_phone: bool = False
    provider_filters: bool = False


HOUSEHOLDS = {
    "drags": Household(drags=True),
    "drags, with a phone": Household(drags=True, has_phone=True),
    "drags, and the provider filters too": Household(drags=True, provider_filters=True),
    "deletes": Household(drags=False),
    "drags, with Unsure": Household(drags=True, has_unsure=True),
    "deletes, with Unsure": Household(drags=False, has_unsure=True),
}


class Account:
    def __init__(self, server: Any, household: Household) -> None:
        self._client, self._household = server.client(), household
        self._chance, self._serial = random.Random(0), itertools.count()
        for name in ("Junk", "Trash", "Unsure"):
            self._client.create_folder(name)
        table = server.table(unsure="Unsure" if household.has_unsure else None)
        self._spamnb = Filter(server.folder / "store" / "db", config=os.devnull, imap=[table])
        # The new mail's labels, by the serial in its Received line.
        self._is_spam: dict[int, bool] = {}
        self.landed: list[tuple[bool, str]] = []

    def save(self, path: str, is_spam: bool) -> None:
        self._append(path, "Junk" if is_spam else "INBOX", True, time.time() - 40 * DAY_SECONDS)

    def deliver(self, path: str, is_spam: bool) -> None:
        household, draws = self._household, (self._chance.random(), self._chance.random())
        is_caught = is_spam and household.provider_filters and draws[0] < 2 / 3
        is_read = household.has_phone and draws[1] < 0.5
        serial = self._append(path, "Junk" if is_caught else "INBOX", is_read, time.time())
        self._is_spam[serial] = is_spam
        if is_caught:  # and the reader tidies it away before any run has seen it
            self._client.select_folder("Junk")
            self._client.move(self._client.search()[-1:], "Trash")

    def filter(self) -> None:
        for report in self._spamnb.imap():
            assert not report.errors, report.errors

    def deal_with_new_mail(self) -> None:
        for folder in ("INBOX", "Unsure", "Junk"):
            self._client.select_folder(folder)
            newest = self._client.search()[-2 * len(self._is_spam) :]
            for uid, facts in self._client.fetch(newest, ["BODY.PEEK[]<0.60>"]).items():
                serial = int(facts[b"BODY[]<0>"].split()[6])
                if (is_spam := self._is_spam.pop(serial, None)) is not None:
                    self.landed.append((is_spam, folder))
                    self._deal_with(uid, is_spam, folder, random.Random(serial).random())
        self._is_spam.clear()

    def _deal_with(self, uid: int, is_spam: bool, folder: str, draw: float) -> None:
        if folder != "INBOX" and (is_spam or draw >= RESCUED_HAM):
            return
        self._client.add_flags([uid], [SEEN])
        if folder != "INBOX":
            self._client.move([uid], "INBOX")
        elif is_spam or draw < DELETED_HAM:
            self._client.move([uid], "Junk" if is_spam and self._household.drags else "Trash")

    def _append(self, path: str, folder: str, is_read: bool, arrived: float) -> int:
        mail = delivered(path, serial := next(self._serial)).replace(b"\0", b"")
        self._client.append(
            folder, mail, [SEEN] if is_read else [], datetime.fromtimestamp(arrived)
        )
        return serial


def play(mail: Month, household: Household) -> Outcome:
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    began = time.time() - 31 * DAY_SECONDS  # Dovecot won't take dates in the future
    with TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        with import_module("imap_server").imap_server(Path(folder)) as server:
            account = Account(server, household)
            with patch("time.time", return_value=began):
                for is_spam, path in mail.saved:
                    account.save(path, is_spam)
                account.filter()
            for day, arriving in enumerate(mail.days, 1):
                with patch("time.time", return_value=began + day * DAY_SECONDS):
                    for is_spam, path in arriving:
                        account.deliver(path, is_spam)
                    account.filter()
                with patch("time.time", return_value=began + (day + 0.5) * DAY_SECONDS):
                    account.deal_with_new_mail()
                    account.filter()
    return Outcome(
        *map(account.landed.count, [(True, "INBOX"), (False, "Junk"), (False, "Unsure")])
    )


def _cell(index: Path, household: Household, draws: int) -> str:
    months = (month(read_index(index), seed, _SAVED, _ARRIVING) for seed in range(draws))
    outcomes = [play(each, household) for each in months]
    return " / ".join(f"{mean(column):.3g}" for column in zip(*outcomes, strict=True))


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--draws", default=2, show_default=True)
def main(indexes: tuple[Path, ...], draws: int) -> None:
    """Of 180 spam and 300 ham: spam in the inbox / ham in Junk / ham in Unsure."""
    with ProcessPoolExecutor() as pool:
        rows = {
            name: [pool.submit(_cell, index, household, draws) for index in indexes]
            for name, household in HOUSEHOLDS.items()
        }
        print_table(
            ["The reader", *(index.resolve().parent.name for index in indexes)],
            ([name, *(each.result() for each in cells)] for name, cells in rows.items()),
        )


if __name__ == "__main__":
    main()
