"""Accuracy of spamnb and bogofilter, side by side, on indexed corpora. See docs/accuracy.md."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from common import Bogofilter, Corpus, make_maildirs, print_table

from spamnb import Filter, Result
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.jobs.evaluate.metrics import Figures, Scored, figures

PROTOCOLS = ("online", "corrections", "stale", "small")
_SMALL = 50


class Trained:
    """Both filters, trained on the same two folders."""

    def __init__(self, folder: Path, corpus: Corpus, with_bogofilter: bool) -> None:
        spam, ham = make_maildirs(folder, corpus)
        self.spamnb = Filter(folder / "spamnb.db", config="/dev/null")
        self.spamnb.train(spam, ham)
        self.bogofilter = Bogofilter(folder / "bogofilter") if with_bogofilter else None
        if self.bogofilter:
            self.bogofilter.learn(spam, is_spam=True)
            self.bogofilter.learn(ham, is_spam=False)

    def classify(self, paths: Sequence[str]) -> list[list[Result]]:
        found = self.spamnb.classify_paths(paths, one_per_file=True)
        ours = [result for result in found if isinstance(result, Result)]
        return [ours, self.bogofilter.classify(paths)] if self.bogofilter else [ours]


def measure(
    index: Path, protocol: str, with_bogofilter: bool
) -> Iterator[tuple[str, list[Figures]]]:
    """The name of each test under the protocol, with spamnb's figures and then bogofilter's."""
    corpus = read_index(index)
    first, second = corpus[: len(corpus) // 2], corpus[len(corpus) // 2 :]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if protocol in ("online", "corrections"):
            feedback = "all" if protocol == "online" else protocol
            evaluation = Filter(config="/dev/null").evaluate(index=index, feedback=feedback)
            runs = [[each.result for each in evaluation.scored]]
            if with_bogofilter:
                runs.append(Bogofilter(folder / "bogofilter").stream(corpus, feedback))
            yield protocol, _figures(corpus, runs)
            return
        if protocol == "small":
            by_class = ([each for each in first if each[0] == kind] for kind in (True, False))
            first = [each for messages in by_class for each in messages[-_SMALL:]]
        trained = Trained(folder, first, with_bogofilter)
        yield protocol, _figures(second, trained.classify([path for _, path in second]))
        trained.spamnb.close()


def _figures(corpus: Corpus, runs: list[list[Result]]) -> list[Figures]:
    labels = [is_spam for is_spam, _ in corpus]
    return [figures([Scored(*pair) for pair in zip(labels, run, strict=True)]) for run in runs]


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--protocol", "protocols", multiple=True, type=click.Choice(PROTOCOLS))
@click.option("--spamnb-only", is_flag=True, help="Leave out bogofilter, which takes far longer.")
def main(indexes: tuple[Path, ...], protocols: tuple[str, ...], spamnb_only: bool) -> None:
    """Print a table whose cells hold spamnb's figure and then bogofilter's."""

    def rows() -> Iterator[list[object]]:
        for index in indexes:
            for protocol in protocols or PROTOCOLS:
                for name, runs in measure(index, protocol, not spamnb_only):
                    rocas = [run.one_minus_roca_percent for run in runs]
                    yield [
                        index.resolve().parent.name,
                        name,
                        runs[0].spam,
                        runs[0].ham,
                        " / ".join(f"{roca:.4f}" for roca in rocas if roca is not None),
                        *(
                            " / ".join(str(getattr(run, count)) for run in runs)
                            for count in ("missed", "misfiled", "unsure")
                        ),
                    ]

    counts = ("(1−ROCA)%", "Spam missed", "Ham misfiled", "Unsure")
    print_table(("Corpus", "Protocol", "Spam", "Ham", *counts), rows())


if __name__ == "__main__":
    main()
