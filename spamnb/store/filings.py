"""What was done with mail on an IMAP server, where no header can record it."""

import sqlite3
from collections.abc import Iterable
from typing import Literal, NamedTuple

# Spam is "moving" from just before the server is told until the outcome is known. It is "due"
# again if the move didn't happen.
State = Literal["passed", "moving", "moved", "due"]


class Filing(NamedTuple):
    """One delivery to an account. `key` is its place in the inbox.

    A copy in Junk from the move can't have a key below `junk_from`.
    """

    account: str
    digest: bytes
    trace: int
    arrived: float
    state: State
    key: bytes
    junk_from: bytes = b""


class Filings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def of(self, account: str, digest: bytes) -> list[Filing]:
        rows = self._run(
            "SELECT * FROM filings WHERE account = ? AND digest = ?", (account, digest)
        )
        return list(map(Filing._make, rows))

    def moving(self, account: str) -> list[Filing]:
        rows = self._run("SELECT * FROM filings WHERE account = ? AND state = 'moving'", (account,))
        return list(map(Filing._make, rows))

    def keys(self, account: str) -> set[bytes]:
        """Those in the inbox that need no verdict."""
        query = "SELECT key FROM filings WHERE account = ? AND state = 'passed'"
        return {key for (key,) in self._run(query, (account,))}

    def record(self, filings: Iterable[Filing]) -> None:
        self._run_many("INSERT OR REPLACE INTO filings VALUES (?, ?, ?, ?, ?, ?, ?)", filings)

    def drop_unsighted(self) -> None:
        self._run(
            "DELETE FROM filings WHERE state != 'moving' "
            "AND NOT EXISTS (SELECT 1 FROM sightings WHERE sightings.digest = filings.digest)"
        )
