"""What one run on an IMAP account leaves for the next, and for `status`."""

import sqlite3
from typing import NamedTuple


class Standing(NamedTuple):
    """`spent` bytes have been downloaded since `spent_from`.

    `refusals` counts the logins that failed in a row with the secret that `login_tag` stands for.
    """

    name: str
    has_run: bool = False
    problem: str | None = None
    spent: int = 0
    spent_from: float = 0
    refusals: int = 0
    refused_at: float = 0
    login_tag: int = 0
    digest_at: float = 0


class Accounts:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    def get(self, name: str) -> Standing:
        row = self._run("SELECT * FROM accounts WHERE name = ?", (name,)).fetchone()
        return Standing._make(row) if row else Standing(name)

    def update(self, name: str, **changes: object) -> None:
        standing = self.get(name)._asdict() | changes
        values = ", ".join(f":{field}" for field in Standing._fields)
        self._run(f"INSERT OR REPLACE INTO accounts VALUES ({values})", standing)
