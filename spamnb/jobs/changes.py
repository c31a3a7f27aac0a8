"""Working out which mail `retrain` has to read, without opening what hasn't changed."""

import fcntl
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import count, islice
from typing import NamedTuple

from spamnb.mail.identity import digest
from spamnb.mail.message import parse
from spamnb.sources.flags import maildir_flags, split_maildir_name
from spamnb.sources.folders import Folder, Skipped
from spamnb.sources.pipeline import Source
from spamnb.sources.reader import GZIP_MAGIC, Mail, MailFile, files_in, read_file
from spamnb.store.sightings import Place, Sighting, Sightings

_FINGERPRINT_BYTES = 4096
# After this long untouched, an mbox's last message counts as whole however it ends.
_QUIET_SECONDS = 600


class Whence(NamedTuple):
    """Where a message was read. `is_appended` means that it was added to an mbox's end.

    `fragment` is the digest of a first part of it, which an earlier run may have taken for whole.
    """

    place: int
    is_spam: bool
    maildir_key: bytes | None = None
    is_appended: bool = False
    fragment: bytes | None = None


class FileToRead(NamedTuple):
    """`place` has the new version. `known` lists keys to drop unless they are seen again.

    `grown_from` is the file's earlier size, if it has only grown since.
    """

    place: Place
    file: MailFile
    start: int | None
    waiting_offsets: list[int]
    known: set[bytes]
    grown_from: int


class Changes:
    def __init__(self, sightings: Sightings, everything: bool, reread: bool) -> None:
        self._sightings, self._reread = sightings, reread
        self.started, self.last_run = time.time(), sightings.last_run()
        self._horizon = float("inf") if everything else self.started
        self._places = sightings.places()
        self._ids = count(1 + max((place.id for place in self._places.values()), default=0))
        self._waiting: dict[int, list[Sighting]] = defaultdict(list)
        for sighting in sightings.waiting():
            self._waiting[sighting.place].append(sighting)
        self.new_places: list[Place] = []
        self.vanished: set[tuple[int, bytes]] = set()
        self.work: list[tuple[Whence, MailFile] | FileToRead] = []

    def gone_places(self) -> list[Place]:
        return [place for place in self._places.values() if not os.path.lexists(place.path)]

    def add(self, folder: Folder, is_spam: bool) -> None:
        if folder.kind == "maildir":
            self._add_maildir(folder, self._place(os.path.realpath(folder.path), is_spam))
            return
        prefix = os.path.join(os.path.realpath(folder.path), "")
        for name, file in zip(folder.names, files_in(folder), strict=True):
            self._add_file(file, prefix + name if folder.path else os.path.realpath(name), is_spam)

    def _place(self, path: str, is_spam: bool) -> Place:
        key = (os.fsencode(path), is_spam)
        if key not in self._places:
            self._places[key] = Place(next(self._ids), *key)
            self.new_places.append(self._places[key])
        return self._places[key]

    def _is_due(self, sighting: Sighting) -> bool:
        assert sighting.due is not None
        return sighting.due == 0 or (sighting.due <= self._horizon and not sighting.contested)

    def _add_maildir(self, folder: Folder, place: Place) -> None:
        names = {}
        for name in folder.names:
            lasting, marks = split_maildir_name(name.rpartition("/")[2])
            if "T" not in marks:
                names[lasting.encode(errors="surrogateescape")] = name
        known = self._sightings.keys(place.id)
        self.vanished.update((place.id, key) for key in known - names.keys())
        wanted = set(names) if self._reread else names.keys() - known
        for sighting in self._waiting[place.id]:
            if name := names.get(sighting.key, ""):
                if self._is_due(sighting) or maildir_flags(name).read != sighting.was_read:
                    wanted.add(sighting.key)
        keys = sorted(wanted)
        for key, file in zip(keys, files_in(folder, map(names.__getitem__, keys)), strict=True):
            self.work.append((Whence(place.id, bool(place.is_spam), key), file))

    def _add_file(self, file: MailFile, real_path: str, is_spam: bool) -> None:
        try:
            status = os.stat(file.path)
            version = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {file.flags.read}"
        except OSError:
            version, status = "", None  # reading it will say what is wrong
        place = self._place(real_path, is_spam)
        waiting = self._waiting.get(place.id, [])
        start: int | None = 0
        grown_from = 0
        if version and version == place.version and not self._reread:
            waiting, start = [each for each in waiting if self._is_due(each)], None
            if not waiting:
                return
            if not place.read_to:
                start = 0
        elif status and not self._reread and _only_grew(place, status):
            start, grown_from = place.read_to, _inode_and_size(place)[1]
        offsets = [] if start == 0 else sorted(w.offset for w in waiting if w.offset != start)
        known = self._sightings.keys(place.id) if start == 0 else set()
        self.work.append(
            FileToRead(place._replace(version=version), file, start, offsets, known, grown_from)
        )


def sources_in(job: FileToRead, finished: dict[int, Place]) -> Iterator[tuple[Whence, Source]]:
    """The file's new and waiting mail. `finished` then gets what to record for the place."""
    place, file = job.place, job.file
    whence = Whence(place.id, bool(place.is_spam))
    for offset in job.waiting_offsets:
        yield from ((whence, mail) for mail in islice(read_file(file, offset), 1))
    if job.start is None:
        return
    last_offset, is_mbox = 0, False
    for mail in read_file(file, job.start):
        if isinstance(mail, Mail) and mail.offset is not None:
            last_offset, is_mbox = mail.offset, True
            if mail.is_last and _is_being_written(file.path, mail):
                place = place._replace(version="")  # so that the next run looks again
                continue
        if isinstance(mail, Skipped) and mail.is_error:
            yield whence, mail
            return
        fragment, is_first = None, last_offset == job.start
        if isinstance(mail, Mail) and is_first and 0 < job.grown_from - job.start < len(mail.data):
            fragment = digest(parse(mail.data[: job.grown_from - job.start]))
        is_appended = bool(job.start or job.grown_from) and not is_first
        yield whence._replace(is_appended=is_appended, fragment=fragment), mail
    # The next run starts at the last message, in case more of it was still to come.
    fingerprint = _fingerprint(place.path, last_offset) if is_mbox else b""
    finished[place.id] = place._replace(
        read_to=last_offset if fingerprint else 0, fingerprint=fingerprint
    )


def _inode_and_size(place: Place) -> tuple[int, int]:
    inode, size, *_ = (place.version or "0 0").split()
    return int(inode), int(size)


def _only_grew(place: Place, status: os.stat_result) -> bool:
    if not place.fingerprint:
        return False
    if place.version:
        inode, size = _inode_and_size(place)
        if status.st_ino != inode or status.st_size <= size:
            return False
    return _fingerprint(place.path, place.read_to) == place.fingerprint


def _fingerprint(path: bytes, offset: int) -> bytes:
    """Changes if the mail before `offset` is moved. Empty if the file isn't a plain mbox."""
    with suppress(OSError), open(path, "rb") as file:
        start = max(0, offset - _FINGERPRINT_BYTES)
        around = os.pread(file.fileno(), offset - start + len(b"From "), start)
        if (b"\n" + around).endswith(b"\nFrom "):
            return sha256(around).digest()
    return b""


def _is_being_written(path: str, last: Mail) -> bool:
    try:
        with open(path, "rb") as file:
            if file.read(len(GZIP_MAGIC)) == GZIP_MAGIC:  # gzip would have told of a missing end
                return False
            if time.time() - os.fstat(file.fileno()).st_mtime > _QUIET_SECONDS:
                return False
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):  # a delivery holds the lock
        return True
    except OSError:
        pass
    return os.path.exists(path + ".lock") or not last.data.endswith((b"\n\n", b"\n\r\n"))
