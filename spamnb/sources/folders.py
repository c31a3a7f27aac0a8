"""Finding the mail under a path: Maildirs, MH folders, mboxes and loose files."""

import os
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from spamnb.errors import MailboxError, describe

STDIN = "-"
Kind = Literal["maildir", "mh", "files"]

SUBFOLDER = "a Maildir subfolder (see --subfolders)"

_INDEX_SUFFIXES = tuple(
    ".msf .dat .lock .index .cache .log .plist .json .sqlite .db .db-wal .db-shm .idx .cmeta .ibex "
    ".ev-summary .emlxpart .mozmsgs .wdseml ~".split()
)
_INDEX_PREFIXES = tuple(
    "dovecot.index dovecot.list dovecot.mailbox dovecot-uid dovecot-keywords dovecot-acl "
    "courierimap courierpop3 cyrus.header maildirfolder maildirsize".split()
)
_INDEX_NAMES = frozenset(
    "subscriptions table_of_contents filterlog.html junklog.html Thumbs.db desktop.ini".split()
)
_TOOL_FOLDERS = frozenset(".git .hg .svn .notmuch .imap __MACOSX".split())


class Folder(NamedTuple):
    """A folder's own message files, as paths relative to it. A file given by name has no path."""

    path: str
    kind: Kind
    names: list[str]


class Skipped(NamedTuple):
    source: str
    reason: str
    is_error: bool = False


class Postponed(Skipped):
    """A message that wasn't read this time, but is worth trying again."""


def require_paths(paths: list[str]) -> None:
    if paths.count(STDIN) > 1:
        raise MailboxError("standard input (-) can be given only once")
    for path in paths:
        if path == STDIN:
            continue
        try:
            if os.path.isdir(path):
                os.scandir(path).close()
            else:
                os.stat(path)
        except OSError as error:
            raise MailboxError(describe(error)) from error


def walk(
    path: str,
    *,
    is_spam: bool | None = None,
    excluded: frozenset[str] = frozenset(),
    subfolders: bool = False,
) -> Iterator[Folder | Skipped]:
    """The folders of mail under `path`, less the real paths in `excluded`.

    Given a label, it leaves out folders whose names speak against that label.
    """
    if path == STDIN or not os.path.isdir(path):
        yield Folder("", "files", [path])
        return
    visited = set(excluded)
    top = path.rstrip("/") or "/"
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        real = os.path.realpath(folder)
        if real in visited and folder != top:  # it was waiting under two names
            continue
        visited.add(real)
        try:
            found, children = _list(folder, real)
            if folder == top and found.kind == "maildir":
                children += _dotted_subfolders(real)
        except OSError as error:
            yield Skipped(folder, error.strerror or "unreadable", is_error=True)
            continue
        names = _less_excluded(found.names, real, excluded)
        if (others := excluded - {real}) and (folder != top or found.kind == "files"):
            names = [name for name in names if not _links_into(others, f"{real}/{name}")]
        if is_spam is False and found.kind == "files":
            junk = {name for name in names if _is_junk_mbox(name)}
            yield from (Skipped(os.path.join(folder, name), "not a ham folder") for name in junk)
            names = [name for name in names if name not in junk]
        yield found._replace(names=names)
        for child in reversed(children):
            if os.path.realpath(child) in visited:
                continue
            if is_spam is not None and not _fits(os.path.basename(child), is_spam):
                yield Skipped(child, f"not a {'spam' if is_spam else 'ham'} folder")
            elif found.kind == "maildir" and not subfolders:
                yield Skipped(child, SUBFOLDER)
            else:
                waiting.append(child)


def mh_unseen(folder: str) -> list[range] | None:
    """The numbers of an MH folder's unread messages, or None if it keeps no sequences."""
    try:
        with open(os.path.join(folder, ".mh_sequences"), "rb") as sequences:
            line = re.search(rb"(?m)^unseen:(.*(?:\n[ \t].*)*)", sequences.read())
    except OSError:
        return None
    spans = re.findall(rb"(\d{1,18})(?:-(\d{1,18}))?", line[1] if line else b"")
    return [range(int(first), int(last or first) + 1) for first, last in spans]


def _list(folder: str, real: str) -> tuple[Folder, list[str]]:
    """The folder, and the paths of those inside it."""
    if boxes := _maildir_boxes(folder):
        names = [f"{box}/{name}" for box in boxes for name in _visible(os.path.join(folder, box))]
        inside = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
        return Folder(folder, "maildir", names), list(filter(_holds_maildir, inside))
    parent, own_name = os.path.split(real)
    if own_name in ("new", "cur") and os.path.isdir(os.path.join(parent, "tmp")):
        return Folder(parent, "maildir", [f"{own_name}/{name}" for name in _visible(folder)]), []
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: (entry.name.zfill(12), entry.name))
    names = [e.name for e in entries if _is_mail_name(e.name) and (e.is_file() or _is_broken(e))]
    subfolders = [e.path for e in entries if e.is_dir() and not _is_tool_folder(e)]
    is_mh = any(entry.name in (".mh_sequences", ".claws_mark") for entry in entries)
    if is_mh:
        names = [name for name in names if name.isascii() and name.isdigit()]
    return Folder(folder, "mh" if is_mh else "files", names), subfolders


def _maildir_boxes(folder: str) -> list[str]:
    # new/ is listed first: mail moves from there to cur/, so none slips between the listings.
    boxes = [box for box in ("new", "cur") if os.path.isdir(os.path.join(folder, box))]
    return boxes if "cur" in boxes or os.path.isdir(os.path.join(folder, "tmp")) else []


def _holds_maildir(path: str) -> bool:
    if os.path.basename(path) in ("cur", "new", "tmp", *_TOOL_FOLDERS):
        return False
    return any(_maildir_boxes(folder) for folder, _, _ in os.walk(path))


def _dotted_subfolders(maildir: str) -> list[str]:
    """A Maildir's subfolders that lie beside it, as Maildir++ keeps .Archive.2024 by .Archive."""
    parent, name = os.path.split(maildir)
    if not name.startswith(".") or not os.access(parent, os.R_OK):
        return []
    beside = sorted(each for each in os.listdir(parent) if each.startswith(f"{name}."))
    return list(filter(_maildir_boxes, (os.path.join(parent, each) for each in beside)))


def _visible(folder: str) -> list[str]:
    return sorted(name for name in os.listdir(folder) if name[0] != ".")


def _is_mail_name(name: str) -> bool:
    # MH deletes a message by putting "," or "#" before its number.
    return not (
        name[0] in ".,#"
        or name in _INDEX_NAMES
        or name.endswith(_INDEX_SUFFIXES)
        or name.startswith(_INDEX_PREFIXES)
    )


def _is_broken(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and not os.path.exists(entry.path)


def _is_tool_folder(entry: os.DirEntry[str]) -> bool:
    if entry.name == "Attachments":  # Apple Mail keeps decoded copies beside Messages/
        return os.path.isdir(os.path.join(os.path.dirname(entry.path), "Messages"))
    return entry.name == "tmp" or entry.name in _TOOL_FOLDERS or entry.name.endswith(".mozmsgs")


def _less_excluded(names: list[str], folder: str, excluded: frozenset[str]) -> list[str]:
    inside = {path[len(folder) + 1 :] for path in excluded if path.startswith(folder + "/")}
    if not inside:
        return names
    return [name for name in names if name not in inside and name.partition("/")[0] not in inside]


def _links_into(mailboxes: frozenset[str], path: str) -> bool:
    """Whether it is a link to one of these or to a message there, as a search's results are."""
    if not os.path.islink(path):
        return False
    target = os.path.realpath(path)
    return not mailboxes.isdisjoint((target, re.sub(r"(/cur|/new)?/[^/]*$", "", target)))


def _is_junk_mbox(name: str) -> bool:
    """Whether a file's name speaks against its holding ham.

    Thunderbird and mutt keep each folder as one file, named after it.
    """
    is_message = name.lower().removesuffix(".gz").endswith((".eml", ".emlx", ".txt"))
    # In each language, Gmail's export is called "All mail Including Spam and Trash" or the like.
    is_takeout = name.endswith(".mbox") and len(name.split()) > 4
    return not is_message and not is_takeout and not _fits(name, is_spam=False)


def _fits(name: str, is_spam: bool) -> bool:
    from spamnb.sources.roles import fits_label, role_of_folder

    return fits_label(role_of_folder(name), is_spam)
