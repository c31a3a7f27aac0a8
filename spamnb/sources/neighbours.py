"""The mailboxes into which a person may file mail from their ham folders."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from spamnb.sources.compressed import MAGICS
from spamnb.sources.folders import Folder, walk
from spamnb.sources.roles import role_of_folder

# Where mutt, Alpine and mail(1) save what they take from a spool file.
_SAVED_IN_HOME = ("mbox", "mail", "Mail")
_MAY_HOLD_HAM = (None, "not junk", "about junk")


def neighbours(ham: Sequence[str]) -> set[str]:
    """The real paths of the mailboxes in and around these, unless named as trash or the like."""
    roots = {folder_set_of(path) or path for path in ham}
    if any(map(os.path.isfile, ham)):
        roots.update(str(_home() / name) for name in _SAVED_IN_HOME)
    found = set()
    for root in map(os.path.realpath, roots):
        for each in walk(root, subfolders=True):
            # One that can't be read may hold anything.
            for path in mailboxes_in(each) if isinstance(each, Folder) else [each.source]:
                if role_of_folder(path.removeprefix(root)) in _MAY_HOLD_HAM:
                    found.add(path)
    return found


def mailboxes_in(folder: Folder) -> Iterator[str]:
    """The real paths of its mboxes, and its own if it has a file for each message."""
    others = [name for name in folder.names if not (folder.path and _is_message_name(name))]
    if folder.kind != "files" or others != folder.names:
        yield os.path.realpath(folder.path)
    if folder.kind == "files":
        paths = (os.path.join(folder.path, name) for name in others)
        yield from map(os.path.realpath, filter(_may_be_mbox, paths))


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
    parent, name = os.path.split(os.path.abspath(mailbox))
    is_home_within = _home().is_relative_to(os.path.realpath(parent))
    return parent if name.lower() == "inbox" and not is_home_within else None


def _home() -> Path:
    # Unlike Path.home(), this doesn't fail for a user who has none.
    return Path(os.path.realpath(os.path.expanduser("~")))


def _is_message_name(name: str) -> bool:
    return name.isdigit() or name.lower().endswith((".eml", ".emlx"))


def _may_be_mbox(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        head = file.read(1000)
        # procmail's log starts with "From " too, but its next line is indented.
        return head.startswith(MAGICS) or bool(re.match(rb"From .*\n\S", head))
    return False
