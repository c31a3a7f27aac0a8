"""Writing files that hold words from mail, and so are private to their owner."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO


def make_folders(path: str) -> None:
    """Like `mkdir -p`, with every new level private."""
    if not os.path.isdir(path):
        make_folders(os.path.dirname(path))
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


@contextmanager
def private_draft(beside: str) -> Iterator[str]:
    """The path of an empty private file, removed afterwards with any of SQLite's side files."""
    folder, name = os.path.split(beside)
    draft = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        raise OSError(error.errno, error.strerror, beside) from None
    try:
        yield draft
    finally:
        for suffix in ("", "-wal", "-shm", "-lock", "-journal"):
            with suppress(FileNotFoundError):
                os.unlink(draft + suffix)


@contextmanager
def private_replacement(path: str) -> Iterator[str]:
    """A draft that takes the place of `path` only if the block succeeds."""
    path = os.path.realpath(path)
    with private_draft(path) as draft:
        yield draft
        os.replace(draft, path)


@contextmanager
def open_private(path: str) -> Iterator[TextIO]:
    """Open `path` to write text. A device or pipe, such as /dev/stdout, is written directly."""
    if path.startswith(("/dev/std", "/dev/fd/")) or (
        os.path.exists(path) and not os.path.isfile(path)
    ):
        with open(path, "w", encoding="utf-8") as file:
            yield file
    else:
        with private_replacement(path) as draft, open(draft, "w", encoding="utf-8") as file:
            yield file
