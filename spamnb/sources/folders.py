"""Finding the mail under a path: Maildirs, MH folders, mboxes and loose files."""

import os
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from spamnb.errors import MailboxError, describe

STDIN = "-"
StrPath = str | os.PathLike[str]
Kind = Literal["maildir", "mh", "files"]

_NOT_HAM_NAMES = """
    junk spam trash drafts? deleted bulk bin quarantine spamverdacht unerw[üu]nscht papierkorb
    entw(?:ü|ue)rfe gel[öo]schte ind[ée]sirables? pourriels? corbeille brouillons supprim[ée]s
    deseado papelera borradores eliminados indesiderata cestino bozze lixo lixeira rascunhos
    ongewenste? prullenbak concepten skräppost papperskorg(?:en)? kosz спам корзина черновики
    迷惑メール ゴミ箱 下書き 垃圾邮件 已删除邮件 草稿箱?
""".split()
_NOT_HAM = (
    rf"(?<![^\W\d_])(?:{'|'.join(_NOT_HAM_NAMES)})(?:e?mails?|box|items|messages)?(?![^\W\d_])"
)
_NEGATED = r"(?<![a-z])no[nt]?[\W_]*(?:spam|junk)"
_INDEX_SUFFIXES = (
    ".msf .dat .lock .index .cache .log .plist .json .sqlite .db .db-wal .db-shm .idx .cmeta .ibex "
    ".ev-summary .emlxpart .mozmsgs .wdseml ~"
).split()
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


def require_paths(paths: list[str]) -> None:
    if paths.count(STDIN) > 1:
        raise MailboxError("standard input (-) can be given only once")
    for path in paths:
        try:
            if path != STDIN and os.path.isdir(path):
                os.scandir(path).close()
            elif path != STDIN:
                os.stat(path)
        except OSError as error:
            raise MailboxError(describe(error)) from error


def is_not_ham(name: str) -> bool:
    """Whether a folder's name says junk, spam, trash or drafts."""
    from unicodedata import normalize

    # IMAP servers spell names in a variant of UTF-7.
    name = re.sub(r"&([A-Za-z0-9+,]+)-", _decode_imap_run, name)
    name = normalize("NFC", name).lower()
    return bool(re.search(_NOT_HAM, re.sub(_NEGATED, "", name)))


def walk(
    path: str, *, for_ham: bool = False, excluded: frozenset[str] = frozenset()
) -> Iterator[Folder | Skipped]:
    """The folders of mail under `path`, less the real paths in `excluded`."""
    if path == STDIN or not os.path.isdir(path):
        yield Folder("", "files", [path])
        return
    visited = set(excluded)
    waiting = [path.rstrip("/") or "/"]
    while waiting:
        folder = waiting.pop()
        real = os.path.realpath(folder)
        visited.add(real)
        try:
            found, subfolders = _list(folder, real)
        except OSError as error:
            yield Skipped(folder, error.strerror or "unreadable", is_error=True)
            continue
        names = found.names
        if excluded:
            names = _less_excluded(names, real, excluded)
        if for_ham and found.kind == "files":
            junk = {name for name in names if _is_junk_mbox(folder, name)}
            yield from (Skipped(os.path.join(folder, name), "not a ham folder") for name in junk)
            names = [name for name in names if name not in junk]
        yield found._replace(names=names)
        for name in reversed(subfolders):
            child = os.path.join(folder, name)
            if os.path.realpath(child) in visited:
                continue
            if for_ham and is_not_ham(name):
                yield Skipped(child, "not a ham folder")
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
    # new/ is listed first: mail moves from there to cur/, so none slips between the listings.
    boxes = [box for box in ("new", "cur") if os.path.isdir(os.path.join(folder, box))]
    if "cur" in boxes or (boxes and os.path.isdir(os.path.join(folder, "tmp"))):
        names = [f"{box}/{name}" for box in boxes for name in _visible(os.path.join(folder, box))]
        return Folder(folder, "maildir", names), []
    parent, own_name = os.path.split(real)
    if own_name in ("new", "cur") and os.path.isdir(os.path.join(parent, "tmp")):
        return Folder(folder, "maildir", _visible(folder)), []
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: (entry.name.zfill(12), entry.name))
    names = [e.name for e in entries if _is_mail_name(e.name) and (e.is_file() or _is_broken(e))]
    subfolders = [e.name for e in entries if e.is_dir() and not _is_tool_folder(e)]
    is_mh = any(entry.name in (".mh_sequences", ".claws_mark") for entry in entries)
    if is_mh:
        names = [name for name in names if name.isascii() and name.isdigit()]
    return Folder(folder, "mh" if is_mh else "files", names), subfolders


def _visible(folder: str) -> list[str]:
    return sorted(name for name in os.listdir(folder) if name[0] != ".")


def _is_mail_name(name: str) -> bool:
    # MH deletes a message by putting "," or "#" before its number.
    return not (
        name[0] in ".,#"
        or name in _INDEX_NAMES
        or name.endswith(tuple(_INDEX_SUFFIXES))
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


def _is_junk_mbox(folder: str, name: str) -> bool:
    """Thunderbird and mutt keep each folder as one file, named after it."""
    stem = name.lower().removesuffix(".gz")
    # Takeout's "All mail Including Spam and Trash" labels each message instead.
    return (
        not stem.endswith((".eml", ".emlx", ".txt"))
        and "including" not in stem
        and is_not_ham(name)
    )


def _decode_imap_run(run: re.Match[str]) -> str:
    return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace")
