"""What each group of features gains and costs. See docs/accuracy.md."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
from common import Corpus, make_maildirs, print_table

from spamnb import Filter, Result
from spamnb.engine.inputs import reading_of
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.jobs.evaluate.metrics import Scored, figures
from spamnb.mail.links import Link

_MESSAGES = 8000


def _nothing(*_: object) -> list[str]:
    return []


# What stands in for the code of each group, to leave it out.
_GROUPS: dict[str, dict[str, Callable[..., object]]] = {
    "nothing": {},
    "relations": {"features.sender_features": _nothing},
    "links": {"features.link_features": _nothing},
    "marks": {"features.punctuation": _nothing},
    "parts": {"features.structure_features": _nothing},
    "quoted": {"features.quoted_features": _nothing},
    "hidden": {"features.body.hidden_features": _nothing},
    "alt texts": {"features.body.alt_features": _nothing},
    "file names": {"features.body.filename_features": _nothing},
    "invitations": {"mail.shown.invitation_texts": _nothing},
    "wrapped links": {"mail.shown.unwrapped": Link, "features.body.unescaped": str},
    "spaced letters": {"features.words._has_spaced_letters": _nothing},
    "look-alikes and stray marks": {
        "features.scripts.unmixed": str,
        "features.scripts.without_stand_ins": str,
        "features.scripts.without_stray_marks": str,
    },
}


def measure(corpus: Corpus, folders: tuple[Path, Path]) -> str:
    second = corpus[len(corpus) // 2 :]
    with Filter(":memory:", config="/dev/null") as spamnb:
        spamnb.train(*folders)
        results = spamnb.classify_paths([path for _, path in second], one_per_file=True)
        pairs = zip(second, results, strict=True)
        run = figures([Scored(it[0], each) for it, each in pairs if isinstance(each, Result)])
    return f"{run.one_minus_roca_percent:.3f}, {run.missed}, {run.misfiled}"


def shares_of_time(mails: list[bytes]) -> dict[str, float]:
    """Each group's share of the time that reading takes."""
    seconds = dict.fromkeys(_GROUPS, 0.0)

    def timed(name: str, function: Callable[..., object], *arguments: object) -> object:
        started = time.perf_counter()
        found = function(*arguments)
        seconds[name] += time.perf_counter() - started
        return found

    with ExitStack() as patches:
        for name, targets in _GROUPS.items():
            for target in (f"spamnb.{each}" for each in targets):
                patches.enter_context(patch(target, partial(timed, name, resolve_name(target))))
        started = time.perf_counter()
        for mail in mails:
            reading_of(mail)
    return {name: each / (time.perf_counter() - started) for name, each in seconds.items()}


def rows(runs: list[Callable[[], str]], shares: dict[str, float]) -> Iterator[list[object]]:
    for name, replacements in _GROUPS.items():
        with ExitStack() as patches:
            for target, replacement in replacements.items():
                patches.enter_context(patch(f"spamnb.{target}", replacement))
            cells = [run() for run in runs]
        yield [name, *cells, f"{shares[name]:.1%}" if replacements else ""]


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
def main(indexes: tuple[Path, ...]) -> None:
    """A cell has (1−ROCA)%, the spam missed and the ham misfiled."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # workers wouldn't be patched
    with TemporaryDirectory() as scratch:
        runs: list[Callable[[], str]] = []
        sample: list[bytes] = []
        for number, index in enumerate(indexes):
            corpus = read_index(index)[:_MESSAGES]
            folders = make_maildirs(Path(scratch, str(number)), corpus[: len(corpus) // 2])
            runs.append(partial(measure, corpus, folders))
            sample += (Path(path).read_bytes() for _, path in corpus[:: len(corpus) // 1000 or 1])
        names = [index.resolve().parent.name for index in indexes]
        print_table(["Left out", *names, "Time"], rows(runs, shares_of_time(sample)))


if __name__ == "__main__":
    main()
