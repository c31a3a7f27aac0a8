"""How much caught spam is still caught in disguise, and how forwards fare. See docs/accuracy.md."""

import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from common import Corpus, make_maildirs, print_table
from padding import UNSEEN, VISIBLE, disguised, forwarded, prose_from

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index

_MESSAGES = 500


def shares_called_spam(corpus: Corpus, other: Corpus) -> Iterator[tuple[str, float]]:
    """After training on the first half. The padding is the other corpus's ham."""
    first, second = corpus[: len(corpus) // 2], list(corpus[len(corpus) // 2 :])
    random.Random(0).shuffle(second)
    prose = prose_from(other, _MESSAGES)
    with TemporaryDirectory() as folder, Filter(":memory:", config="/dev/null") as spamnb:
        spamnb.train(*make_maildirs(Path(folder), first))

        def share(mails: list[bytes]) -> float:
            return sum(spamnb.classify(mail).verdict == "spam" for mail in mails) / len(mails)

        spam = (Path(path).read_bytes() for is_spam, path in second[:4000] if is_spam)
        caught = [mail for mail in spam if share([mail])][:_MESSAGES]
        ham = [Path(path).read_bytes() for is_spam, path in second[:4000] if not is_spam]
        for name, disguise in (UNSEEN | VISIBLE).items():
            pairs = zip(caught, prose, strict=False)
            yield name, share([disguised(mail, disguise, words) for mail, words in pairs])
        for name, inline in (("forwarded, attached", False), ("forwarded, quoted", True)):
            yield name, share([forwarded(*pair, inline) for pair in zip(caught, ham, strict=False)])


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
def main(indexes: tuple[Path, ...]) -> None:
    """Give two indexes or more. Each corpus is padded from the one before it."""
    corpora = [read_index(index) for index in indexes]
    columns = [dict(shares_called_spam(each, corpora[n - 1])) for n, each in enumerate(corpora)]
    rows = ([name, *(f"{column[name]:.0%}" for column in columns)] for name in columns[0])
    print_table(["Called Spam", *(index.resolve().parent.name for index in indexes)], rows)


if __name__ == "__main__":
    main()
