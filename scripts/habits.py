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

    def wrong_labels(then: str) -> Callable[[Filter], None]:
        def train(spamnb: Filter) -> None:
            in_bulk(spamnb, mixed[_WRONG_LABELS:])
            wrong = mixed[:_WRONG_LABELS]
            one_by_one(spamnb, [(not is_spam, path) for is_spam, path in wrong])
            if then == "forgotten":
                for _, path in wrong:
                    spamnb.forget(Path(path).read_bytes())
            else:
                one_by_one(spamnb, wrong)

        return train

    def sized(spam: int, ham: int) -> Callable[[Filter], None]:
        taken = [chance.sample(c, min(n, len(c))) for c, n in ((all_spam, spam), (all_ham, ham))]
        return lambda spamnb: in_bulk(spamnb, taken[0] + taken[1])

    def personal(size: int) -> Callable[[Filter], Filter]:
        def train(spamnb: Filter) -> Filter:
            in_bulk(spamnb, mixed)
            own = [[each for each in second if each[0] == kind][:size] for kind in (True, False)]
            one_by_one(theirs := spamnb.for_user("a"), chance.sample(own[0] + own[1], 2 * size))
            return theirs

        return train

    runs: dict[str, Callable[[Filter], Filter | None]] = {
        "folders": lambda f: in_bulk(f, mixed),
        "one by one, mixed": lambda f: one_by_one(f, mixed),
        "one by one, spam first": lambda f: one_by_one(f, spam + ham),
        "one by one, ham first": lambda f: one_by_one(f, ham + spam),
        f"folders, then the {_BURST} worst spam": burst,
        f"folders, then {_WRONG_LABELS} wrong labels, put right": wrong_labels("put right"),
        f"folders, then {_WRONG_LABELS} wrong labels, forgotten": wrong_labels("forgotten"),
        "folders, then a personal 25 + 25": personal(25),
        "30 spam and all the ham": sized(30, len(first)),
        "500 spam and 3 ham": sized(500, 3),
    }
    for name, train in runs.items():
        with TemporaryDirectory() as scratch, Filter(f"{scratch}/db", config="/dev/null") as spamnb:
            yield name, figures(score(train(spamnb) or spamnb, second))


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--most", default=3000, show_default=True, help="Messages to learn, unless stated.")
def main(indexes: tuple[Path, ...], most: int) -> None:
    """Cells are spam missed, then ham misfiled."""
    columns = [dict(habits(read_index(index), most)) for index in indexes]
    rows = ([n, *(f"{c[n].missed}, {c[n].misfiled}" for c in columns)] for n in columns[0])
    print_table(["Training", *(index.resolve().parent.name for index in indexes)], rows)


if __name__ == "__main__":
    main()
