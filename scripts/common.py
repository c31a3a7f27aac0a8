"""What the measuring scripts share: mailboxes made from a corpus, and the two filters' commands."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from spamnb.engine.classifier import Result, Verdict
from spamnb.model.probability import logit

SPAMNB = str(Path(sys.executable).with_name("spamnb"))
# Each message's class (True for spam) and file.
Corpus = Sequence[tuple[bool, str]]
_VERDICTS: tuple[Verdict, ...] = ("spam", "ham", "unsure")
# bogofilter's built-in cut-offs.
_HAM_UP_TO, _SPAM_FROM = 0.45, 0.99


def label(is_spam: bool) -> str:
    return "spam" if is_spam else "ham"


def make_maildir(folder: Path, files: Iterable[str]) -> Path:
    for box in ("cur", "new", "tmp"):
        (folder / box).mkdir(parents=True)
    for number, file in enumerate(files):
        shutil.copyfile(file, folder / "cur" / f"{1_000_000_000 + number}.corpus:2,S")
    return folder


def make_maildirs(folder: Path, corpus: Corpus) -> tuple[Path, Path]:
    """One of the corpus's spam, and one of its ham."""
    spam = make_maildir(folder / "spam", (path for is_spam, path in corpus if is_spam))
    return spam, make_maildir(folder / "ham", (path for is_spam, path in corpus if not is_spam))


def mbox_entry(message: bytes) -> bytes:
    if message.startswith(b"From "):
        message = message.partition(b"\n")[2]
    body = message.replace(b"\nFrom ", b"\n>From ").rstrip(b"\n")
    return b"From corpus@example.org Thu Jan  1 00:00:00 2015\n" + body + b"\n\n"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is known."""
    print_row(heading)
    print_row(["---"] * len(heading))
    for row in rows:
        print_row(row)
    print()


def print_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Bogofilter:
    """bogofilter with its built-in defaults, on a new word list."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.command = [shutil.which("bogofilter") or "bogofilter", "-C", "-d", os.fspath(folder)]
        # It refuses to score until the word list exists.
        subprocess.run([*self.command, "-n"], input=b"Subject: x\n", check=True)

    def learn(self, path: str | Path, is_spam: bool) -> None:
        source = "-B" if os.path.isdir(path) else "-I"
        subprocess.run([*self.command, "-s" if is_spam else "-n", source, path], check=True)

    def classify(self, paths: Sequence[str]) -> list[Result]:
        done = subprocess.run(
            [*self.command, "-TT", "-b"], input="\n".join(paths), capture_output=True, text=True
        )
        scores = [float(line.split()[-1]) for line in done.stdout.splitlines()]
        if len(scores) != len(paths):
            raise RuntimeError(f"bogofilter failed: {done.stderr}")
        return [
            Result(_VERDICTS[0 if p >= _SPAM_FROM else 1 if p <= _HAM_UP_TO else 2], p, logit(p))
            for p in scores
        ]

    def stream(self, corpus: Corpus, feedback: str) -> list[Result]:
        """Score and then learn each message, one process for each step."""
        results = []
        for is_spam, path in corpus:
            results += self.classify([path])
            if feedback == "all" or results[-1].verdict != label(is_spam):
                self.learn(path, is_spam)
        return results
