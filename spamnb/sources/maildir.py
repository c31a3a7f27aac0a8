"""A Maildir as a source. Its file names say all that a listing needs."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from zlib import crc32

from spamnb.sources.flags import maildir_entry
from spamnb.sources.folders import Folder
from spamnb.sources.reader import files_in
from spamnb.sources.source import Item, Listing


class MaildirSource:
    def __init__(self, folder: Folder) -> None:
        self.name = os.fsencode(os.path.realpath(folder.path))
        self._folder = folder
        self._names: dict[bytes, str] = {}

    def listing(self, cursor: bytes) -> Listing:
        found = {}
        for name in self._folder.names:
            lasting, flags = maildir_entry(name)
            if not flags.deleted:
                key = lasting.encode(errors="surrogateescape")
                found[key], self._names[key] = flags, name
        delivered = 0
        with suppress(OSError):
            delivered = os.stat(os.path.join(self._folder.path, "new")).st_mtime_ns
        contents = b"%d" % crc32(os.fsencode("/".join(self._folder.names)))
        now = b"%b %d" % (contents, delivered)
        # The same files as before, in a new/ that has been written to.
        had_passing_mail = cursor != now and cursor.startswith(contents + b" ")
        return Listing(found, now, had_passing_mail=had_passing_mail)

    def read(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, Item]]:
        ordered = sorted(keys)
        files = files_in(self._folder, map(self._names.__getitem__, ordered))
        return zip(ordered, files, strict=True)
