"""The addresses that the store's person writes to, and those that they write from."""

import sqlite3
from collections.abc import Iterable, Iterator


class Correspondents:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __iter__(self) -> Iterator[tuple[str, bool]]:
        """Each address, with whether it is the person's own."""
        return self._connection.execute("SELECT * FROM correspondents ORDER BY address")

    def __contains__(self, address: str) -> bool:
        """Whether the person writes to this address.

        Their own never count: spam forges those most.
        """
        query = "SELECT 1 FROM correspondents WHERE address = ? AND NOT is_own"
        return self._connection.execute(query, (address,)).fetchone() is not None

    def is_own(self, address: str) -> bool:
        query = "SELECT 1 FROM correspondents WHERE address = ? AND is_own"
        return self._connection.execute(query, (address,)).fetchone() is not None

    def knows(self, address: str, is_own: bool) -> bool:
        """Whether adding this address would change nothing."""
        query = "SELECT 1 FROM correspondents WHERE address = ? AND is_own >= ?"
        return self._connection.execute(query, (address, is_own)).fetchone() is not None

    def __len__(self) -> int:
        query = "SELECT count(*) FROM correspondents WHERE NOT is_own"
        return int(self._connection.execute(query).fetchone()[0])

    def add(self, addresses: Iterable[tuple[str, bool]]) -> None:
        self._connection.executemany(
            "INSERT INTO correspondents VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET is_own = max(is_own, excluded.is_own)",
            addresses,
        )
