"""A folder of mboxes, MH or loose files as a source.

Its cursor is an index of every file's messages, so that only what has changed is opened.
"""

import fcntl
import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from spamnb.mail.identity import digest
from spamnb.mail.message import parse
from spamnb.sources.compressed import MAGICS
from spamnb.sources.flags import Flags
from spamnb.sources.folders import Folder, Skipped
from spamnb.sources.reader import Mail, MailFile, files_in, read_file
from spamnb.sources.source import Item, Listing

_FINGERPRINT_BYTES = 4096
# After this long untouched, an mbox's last message counts as whole however it ends.
_QUIET_SECONDS = 600
# Reading on through so much is no slower than opening the file again.
_GAP_BYTES = 1 << 20

# A message's digest in hex, its offset if it lies in an mbox, and its packed flags.
_Row = tuple[str, int | None, int]


class _Index(NamedTuple):
    """What a file held when it was last read.

    `version` is the file's inode, size, time of change and flags, or empty if it couldn't be read.
    While a message is being written, the time is 0 and there are no flags.
    `fingerprint` covers the bytes before the last message of an mbox that allows seeking.
    """

    version: list[int]
    fingerprint: str
    rows: list[_Row]

    @property
    def last_offset(self) -> int:
        _, offset, _ = self.rows[-1]
        return offset or 0


class FilesSource:
    def __init__(self, folder: Folder) -> None:
        self.name = os.fsencode(os.path.realpath(folder.path or folder.names[0]))
        names = folder.names if folder.path else [""]
        self._files = dict(zip(names, files_in(folder), strict=True))
        self._indexes: dict[str, _Index] = {}
        self._places: dict[bytes, tuple[str, int | None]] = {}

    def listing(self, cursor: bytes) -> Listing:
        # A Maildir may have stood at this path before.
        saved = json.loads(cursor) if cursor.startswith(b"{") else {}
        found, skipped, withdrawn = {}, [], []
        for name, file in self._files.items():
            before = _Index(*saved.get(name, ([], "", [])))
            index, problems, was_fragment = _indexed(file, before)
            self._indexes[name] = index
            skipped += problems
            if was_fragment:
                withdrawn.append(_keys(name, before.rows)[-1])
            for key, (_, offset, bits) in zip(_keys(name, index.rows), index.rows, strict=True):
                if not (flags := Flags.unpacked(bits)._replace(in_headers=True)).deleted:
                    found[key], self._places[key] = flags, (name, offset)
        return Listing(found, json.dumps(self._indexes).encode(), skipped, withdrawn)

    def read(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, Item]]:
        in_mboxes: dict[str, dict[int, bytes]] = defaultdict(dict)
        for key in sorted(keys):
            name, offset = self._places[key]
            if offset is None:
                yield key, self._files[name]
            else:
                in_mboxes[name][offset] = key
        for name, wanted in in_mboxes.items():
            yield from _read_mbox(self._files[name], self._indexes[name], wanted)


def _keys(name: str, rows: list[_Row]) -> list[bytes]:
    prefix, copies, keys = os.fsencode(name), Counter[str](), []
    for text, _, _ in rows:
        copies[text] += 1
        keys.append(b"%b/%b%d" % (prefix, bytes.fromhex(text), copies[text]))
    return keys


def _version(file: MailFile) -> list[int]:
    with suppress(OSError):  # reading it will say what is wrong
        status = os.stat(file.path)
        return [status.st_ino, status.st_size, status.st_mtime_ns, file.flags.packed()]
    return []


def _indexed(file: MailFile, before: _Index) -> tuple[_Index, list[Skipped], bool]:
    """The file's index, what can't be read, and whether the last row was half a message."""
    version = _version(file)
    if version and version == before.version:
        return before, [], False
    rows, start, skipped, was_fragment = [], 0, [], False
    if has_grown := _only_grew(file, before, version):  # more of the last message may have come
        rows, start = before.rows[:-1], before.last_offset
    for mail in read_file(file, start):
        if isinstance(mail, Skipped):
            skipped.append(mail)
            if mail.is_error:  # what it held before hasn't gone
                return _Index([], "", max(rows, before.rows, key=len)), skipped, False
        elif mail.offset is not None and mail.is_last and _is_being_written(file.path, mail):
            if has_grown and mail.offset == start:
                return before, skipped, False
            version = [*version[:2], 0]  # so that the next run looks again
        else:
            hex_digest = _hex_digest(mail.data)
            rows.append((hex_digest, mail.offset, mail.flags.packed()))
            if has_grown and mail.offset == start:
                old_digest, _, _ = before.rows[-1]
                _, old_size, *_ = before.version
                if hex_digest != old_digest:
                    was_fragment = _hex_digest(mail.data[: old_size - start]) == old_digest
    last = rows[-1][1] if rows else None
    fingerprint = "" if last is None else _fingerprint(file.path, last)
    return _Index(version, fingerprint, rows), skipped, was_fragment


def _hex_digest(data: bytes) -> str:
    return digest(parse(data)).hex()


def _read_mbox(
    file: MailFile, index: _Index, wanted: dict[int, bytes]
) -> Iterator[tuple[bytes, Item]]:
    waiting = sorted(wanted, reverse=True)
    while waiting:
        version = _version(file)
        if version[:3] != index.version[:3] and not _only_grew(file, index, version):
            return  # rewritten since it was listed; the next run will see it
        for mail in read_file(file, waiting[-1] if index.fingerprint else 0):
            if isinstance(mail, Skipped):
                continue
            if mail.offset == waiting[-1]:
                yield wanted[waiting.pop()], mail
                if not waiting or (index.fingerprint and waiting[-1] - mail.offset > _GAP_BYTES):
                    break
        else:
            return


def _only_grew(file: MailFile, before: _Index, version: list[int]) -> bool:
    if not (before.fingerprint and version):
        return False
    inode, size, *_ = version
    old_inode, old_size, old_time, *_ = before.version
    was_unfinished = not old_time
    has_more = size > old_size or (size == old_size and was_unfinished)
    if inode != old_inode or not has_more:
        return False
    return _fingerprint(file.path, before.last_offset) == before.fingerprint


def _fingerprint(path: str, offset: int) -> str:
    """A hash that changes if the mail before `offset` is moved. Empty unless it's a plain mbox."""
    with suppress(OSError), open(path, "rb") as file:
        start = max(0, offset - _FINGERPRINT_BYTES)
        around = os.pread(file.fileno(), offset - start + len(b"From "), start)
        if (b"\n" + around).endswith(b"\nFrom "):
            return sha256(around).hexdigest()
    return ""


def _is_being_written(path: str, last: Mail) -> bool:
    try:
        with open(path, "rb") as file:
            if file.read(100).startswith(MAGICS):  # decompressing would have told of a missing end
                return False
            if time.time() - os.fstat(file.fileno()).st_mtime > _QUIET_SECONDS:
                return False
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):  # a delivery holds the lock
        return True
    except OSError:
        pass
    return os.path.exists(path + ".lock") or not last.data.endswith((b"\n\n", b"\n\r\n"))
