"""Mail that has been seen but not yet labelled. Its words are kept, since it may be deleted."""

import sqlite3
import time
from collections.abc import Collection
from typing import NamedTuple

from spamnb.model.kinds import EDITION


class Unlabelled(NamedTuple):
    digest: bytes
    sender: str
    words: Collection[str]
    edition: int = EDITION


class Waiting:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    def __contains__(self, digest: bytes) -> bool:
        return bool(self._run("SELECT 1 FROM waiting WHERE digest = ?", (digest,)).fetchone())

    def get(self, digest: bytes) -> Unlabelled | None:
        query = "SELECT sender, words, edition FROM waiting WHERE digest = ?"
        if not (row := self._run(query, (digest,)).fetchone()):
            return None
        sender, words, edition = row
        return Unlabelled(digest, sender, words.split(), edition)

    def keep(self, message: Unlabelled, account: str, due: float) -> None:
        """Keep a message waiting. The run for that account looks at it again when it is `due`."""
        digest, sender, words, edition = message
        row = (digest, due, account, sender, " ".join(words), edition)
        self._run("INSERT OR REPLACE INTO waiting VALUES (?, ?, ?, ?, ?, ?)", row)

    def make_due(self, digest: bytes) -> None:
        self._run("UPDATE waiting SET due = ? WHERE digest = ?", (time.time(), digest))

    def remove(self, digest: bytes, account: str | None = None) -> None:
        query = "DELETE FROM waiting WHERE digest = ? AND account = coalesce(?, account)"
        self._run(query, (digest, account))

    def due(self, account: str, by: float) -> list[bytes]:
        rows = self._run("SELECT digest FROM waiting WHERE account = ? AND due <= ?", (account, by))
        return [digest for (digest,) in rows]

    def count(self, account: str) -> int:
        query = "SELECT count(*) FROM waiting WHERE account = ?"
        return int(self._run(query, (account,)).fetchone()[0])
