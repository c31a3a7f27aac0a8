"""A Maildir as a source. Its file names say all that a listing needs."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from spamnb.sources.flags import maildir_entry, maildir_keywords
from spamnb.sources.folders import Folder
from spamnb.sources.reader import files_in
from spamnb.sources.source import Item, Listing


class MaildirSource:
    def __init__(self, folder: Folder) -> None:
        self.name = os.fsencode(os.path.realpath(folder.path))
        self._folder = folder
        self._names: dict[bytes, str] = {}

    def listing(self, cursor: bytes) -> Listing:
        found, keywords = {}, maildir_keywords(self._folder.path)
        for name in self._folder.names:
            lasting, flags = maildir_entry(name, keywords)
            if not flags.deleted:
                key = lasting.encode(errors="surrogateescape")
                found[key], self._names[key] = flags, name
        inode = delivered = 0
        with suppress(OSError):
            inode = os.stat(self._folder.path).st_ino
            delivered = os.stat(os.path.join(self._folder.path, "new")).st_mtime_ns
        is_another = b" " in cursor and not cursor.startswith(b"%d " % inode)
        return Listing(found, b"%d %d" % (inode, delivered), was_replaced=lambda key: is_another)

    def read(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, Item]]:
        ordered = sorted(keys)
        files = files_in(self._folder, map(self._names.__getitem__, ordered))
        return zip(ordered, files, strict=True)
