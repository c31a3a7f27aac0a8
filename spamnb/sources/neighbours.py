"""The mailboxes into which a person may file mail from their ham folders."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from spamnb.sources.folders import Folder, walk
from spamnb.sources.roles import role_of_folder

# Where mutt, Alpine and mail(1) save what they take from a spool file.
_SAVED_IN_HOME = ("mbox", "mail", "Mail")


def neighbours(ham: Sequence[str]) -> list[str]:
    """The real paths of the mailboxes in and around these, unless named as trash or the like."""
    found = set()
    for root in _roots(ham):
        for mailbox in _mailboxes_under(root):
            if role_of_folder(os.path.relpath(mailbox, root)) in (None, "not junk"):
                found.add(os.path.realpath(mailbox))
    return sorted(found)


def last_written(mailbox: str) -> float:
    """When mail may last have been put there. Programs can set every time back but this one."""
    paths = (mailbox, os.path.join(mailbox, "cur"), os.path.join(mailbox, "new"))
    latest = 0.0
    for path in paths:
        with suppress(OSError):
            latest = max(latest, os.stat(path).st_ctime)
    return latest


def folder_set_of(mailbox: str) -> str | None:
    """The directory in which mbsync or Thunderbird keeps an inbox beside the account's others."""
    path = Path(os.path.abspath(mailbox))
    is_in_set = path.name.lower() == "inbox" and not _home().is_relative_to(path.parent)
    return str(path.parent) if is_in_set else None


def _home() -> Path:
    return Path(os.path.expanduser("~"))  # unlike Path.home(), it holds for a user who has none


def _roots(ham: Sequence[str]) -> set[str]:
    roots = {folder_set_of(path) or path for path in ham}
    if any(map(os.path.isfile, ham)):
        roots.update(str(_home() / name) for name in _SAVED_IN_HOME)
    return roots


def _mailboxes_under(root: str) -> Iterator[str]:
    for folder in walk(root, subfolders=True):
        if isinstance(folder, Folder) and folder.kind != "files":
            yield folder.path
        elif isinstance(folder, Folder):
            yield from filter(_is_mbox, (os.path.join(folder.path, it) for it in folder.names))


def _is_mbox(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(5) == b"From "
    return False
