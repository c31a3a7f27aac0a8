"""What ten answers a week gain for a reader who otherwise only deletes. See docs/accuracy.md."""

import random
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import mean

import click
from common import print_table
from daily_use import Home, play
from readers import READERS, month

from spamnb.jobs.evaluate.corpus import read_index

ANSWERS = 10


def by_review(home: Home) -> None:
    """What was saved before the month began is labelled as its folder says."""
    truth = dict(home.received)
    questions = islice(home.spamnb.review(), ANSWERS)
    home.spamnb.answer(
        (it, "spam" if truth.get(it.message, it.folder.endswith("Junk")) else "ham")
        for it in questions
    )


def at_random(home: Home) -> None:
    for mail, is_spam in random.Random(len(home.received)).sample(home.received, ANSWERS):
        home.spamnb.learn(mail, "spam" if is_spam else "ham")
    home.received.clear()


WAYS = {"none": None, "ten at random": at_random, "ten from `review`": by_review}


def _cell(index: Path, way: str, draws: int) -> str:
    months = (month(read_index(index), seed, saved=(10, 300)) for seed in range(draws))
    outcomes = [play(each, READERS["deletes spam"], False, WAYS[way]) for each in months]
    return " / ".join(f"{mean(column):.3g}" for column in [*zip(*outcomes, strict=True)][:2])


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--draws", default=3, show_default=True)
def main(indexes: tuple[Path, ...], draws: int) -> None:
    """Of 300 spam and 600 ham: spam in the inbox / ham in Junk."""
    with ProcessPoolExecutor() as pool:
        rows = {way: [pool.submit(_cell, index, way, draws) for index in indexes] for way in WAYS}
        print_table(
            ["Answers each week", *(index.resolve().parent.name for index in indexes)],
            ([way, *(each.result() for each in cells)] for way, cells in rows.items()),
        )


if __name__ == "__main__":
    main()
