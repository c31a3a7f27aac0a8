"""Accuracy from untidy folders, and for a reader who reports mistakes. See docs/accuracy.md."""

import os
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import click
from common import Corpus, label, print_table
from habits import in_bulk, score

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.jobs.evaluate.metrics import figures

_SPAM, _HAM, _STRAYS = 150, 1000, 50


class Mistakes(NamedTuple):
    missed: float
    misfiled: float

    def __str__(self) -> str:
        return f"{self.missed:.0f}, {round(self.misfiled, 1):g}"


def untidy_start(corpus: Corpus, strays: int, draws: int) -> Mistakes:
    """The mean, with so many spam in the ham folder. A corpus that is short of spam gives fewer."""
    half, runs = len(corpus) // 2, []
    spam, ham = ([each for each in corpus[:half] if each[0] == kind] for kind in (True, False))
    for seed in range(draws):
        chance = random.Random(seed)
        drawn = chance.sample(spam, min(len(spam), _SPAM + _STRAYS))
        kept = len(drawn) * _SPAM // (_SPAM + _STRAYS)
        among_ham = [(False, path) for _, path in drawn[kept : kept + strays]]
        with Filter(":memory:", config=os.devnull) as spamnb:
            in_bulk(spamnb, [*drawn[:kept], *among_ham, *chance.sample(ham, _HAM)])
            runs.append(figures(score(spamnb, corpus[half:])))
    return Mistakes(mean(each.missed for each in runs), mean(each.misfiled for each in runs))


def reporting(corpus: Corpus, rescues: bool) -> Mistakes:
    """The first half is learnt as folders. Of the second, only each miss or false alarm is."""
    half, wrong = len(corpus) // 2, {True: 0, False: 0}
    with Filter(":memory:", config=os.devnull) as spamnb:
        in_bulk(spamnb, corpus[:half])
        for is_spam, path in corpus[half:]:
            if (spamnb.classify(mail := Path(path).read_bytes()).verdict == "spam") != is_spam:
                wrong[is_spam] += 1
                if is_spam or rescues:
                    spamnb.learn(mail, label(is_spam))
    return Mistakes(wrong[True], wrong[False])


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--draws", default=3, show_default=True)
def main(indexes: tuple[Path, ...], draws: int) -> None:
    """Cells are spam missed, then ham misfiled."""
    corpora = list(map(read_index, indexes))

    def rows() -> Iterator[list[object]]:
        yield ["tidy folders", *(untidy_start(each, 0, draws) for each in corpora)]
        yield ["untidy folders", *(untidy_start(each, _STRAYS, draws) for each in corpora)]
        yield ["reports misses, and rescues", *(reporting(each, True) for each in corpora)]
        yield ["only reports misses", *(reporting(each, False) for each in corpora)]

    print_table(["Training", *(index.resolve().parent.name for index in indexes)], rows())


if __name__ == "__main__":
    main()
