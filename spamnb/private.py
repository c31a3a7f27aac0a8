"""Writing files that hold words from mail, and so are private to their owner."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TextIO

_DRAFT = ".spamnb-draft"


def make_folders(path: str) -> None:
    """Like `mkdir -p`, with every new level private."""
    if not os.path.isdir(path):
        make_folders(os.path.dirname(path))
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


@contextmanager
def private_draft(beside: str) -> Iterator[str]:
    """The path of an empty private file, removed afterwards with any of SQLite's side files."""
    sweep_drafts(beside)
    folder, name = os.path.split(beside)
    draft = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}{_DRAFT}")
    with _folder_lock(folder, fcntl.LOCK_SH):
        try:
            try:
                os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
            except OSError as error:
                raise OSError(error.errno, error.strerror, beside) from None
            yield draft
        finally:
            for suffix in ("", "-wal", "-shm", "-journal"):
                with suppress(OSError):
                    os.unlink(draft + suffix)


def sweep_drafts(beside: str) -> None:
    """Remove those that killed processes left in the folder, if none is being written there."""
    folder, name = os.path.split(beside)
    # The second form is that of version 0.1.0.
    forms = rf"\.(?:.*{re.escape(_DRAFT)}|{re.escape(name[:100])}\.[0-9a-f]{{12}}\.tmp)(?:-\w+)?"
    with _folder_lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_locked:
        for stale in filter(re.compile(forms).fullmatch, os.listdir(folder) if is_locked else ()):
            with suppress(OSError):
                os.unlink(os.path.join(folder, stale))


@contextmanager
def _folder_lock(folder: str, kind: int) -> Iterator[bool]:
    with ExitStack() as stack:
        try:
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, kind)
            is_locked = True
        except OSError:
            is_locked = False
        yield is_locked


@contextmanager
def private_replacement(path: str) -> Iterator[str]:
    """A draft that takes the place of `path` only if the block succeeds."""
    path = os.path.realpath(path)
    with private_draft(path) as draft:
        yield draft
        try:
            with open(draft, "rb") as file:  # or a power cut could leave neither old nor new
                os.fsync(file.fileno())
            os.replace(draft, path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None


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
