"""Accuracy under the ways people really train. See docs/accuracy.md.

Each run learns from the first half of an indexed corpus and scores the second.
"""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from common import Corpus, label, make_maildirs, print_table

from spamnb import Filter, Result
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.jobs.evaluate.metrics import Figures, Scored, figures

_BURST = 200
_WRONG_LABELS = 20


def in_bulk(spamnb: Filter, corpus: Corpus) -> None:
    with TemporaryDirectory() as scratch:
        spamnb.train(*make_maildirs(Path(scratch), corpus))


def one_by_one(spamnb: Filter, corpus: Corpus) -> None:
    for is_spam, path in corpus:
        spamnb.learn(Path(path).read_bytes(), label(is_spam))


def score(spamnb: Filter, corpus: Corpus) -> list[Scored]:
    results = spamnb.classify_paths([path for _, path in corpus], one_per_file=True)
    pairs = zip(corpus, results, strict=True)
    return [Scored(is_spam, result) for (is_spam, _), result in pairs if isinstance(result, Result)]


def habits(corpus: Corpus, most: int) -> Iterator[tuple[str, Figures]]:
    chance = random.Random(0)
    first, second = corpus[: len(corpus) // 2], corpus[len(corpus) // 2 :]
    all_spam, all_ham = ([each for each in first if each[0] == kind] for kind in (True, False))
    mixed = chance.sample(first, min(len(first), most))
    spam, ham = ([each for each in mixed if each[0] == kind] for kind in (True, False))

    def burst(spamnb: Filter) -> None:
        in_bulk(spamnb, mixed)
        later = [each for each in second if each[0]]
        ranked = sorted(
            zip(score(spamnb, later), later, strict=True), key=lambda p: p[0][1].log_odds
        )
        one_by_one(spamnb, [each for _, each in ranked[:_BURST]])

    def mended(spamnb: Filter) -> None:
        in_bulk(spamnb, mixed)
        one_by_one(spamnb, [(not is_spam, path) for is_spam, path in mixed[:_WRONG_LABELS]])
        one_by_one(spamnb, mixed[:_WRONG_LABELS])

    runs: dict[str, Callable[[Filter], object]] = {
        "folders, in any order": lambda f: in_bulk(f, mixed),
        "one by one, mixed": lambda f: one_by_one(f, mixed),
        "one by one, spam first": lambda f: one_by_one(f, spam + ham),
        "one by one, ham first": lambda f: one_by_one(f, ham + spam),
        f"folders, then the {_BURST} worst spam": burst,
        f"folders, {_WRONG_LABELS} wrong labels put right": mended,
        "10 spam to 1 ham": lambda f: in_bulk(
            f, all_spam + chance.sample(all_ham, len(all_spam) // 10)
        ),
        "1 spam to 10 ham": lambda f: in_bulk(
            f, all_ham + chance.sample(all_spam, len(all_ham) // 10)
        ),
    }
    for name, train in runs.items():
        with TemporaryDirectory() as scratch, Filter(f"{scratch}/db", config="/dev/null") as spamnb:
            train(spamnb)
            yield name, figures(score(spamnb, second))


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--most", default=3000, show_default=True, help="Messages to learn, but for 10 to 1.")
def main(indexes: tuple[Path, ...], most: int) -> None:
    rows = (
        (
            index.resolve().parent.name,
            name,
            f"{got.missed} of {got.spam}",
            f"{got.misfiled} of {got.ham}",
        )
        for index in indexes
        for name, got in habits(read_index(index), most)
    )
    print_table(("Corpus", "Training", "Spam missed", "Ham misfiled"), rows)


if __name__ == "__main__":
    main()
