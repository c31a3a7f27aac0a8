"""What one run on an IMAP account leaves for the next, and for `status`."""

import sqlite3
from typing import Any, NamedTuple

from sqlite_utils import Database


class Standing(NamedTuple):
    """How an account stands.

    `spent` bytes have been downloaded since `spent_from`. `refusals` counts the logins that failed
    in a row with the secret that `login_tag` stands for.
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
        self._table = Database(connection, execute_plugins=False).table("accounts")

    def get(self, name: str) -> Standing:
        rows = list(self._table.rows_where("name = ?", [name]))
        return Standing(**rows[0]) if rows else Standing(name)

    def update(self, name: str, **changes: Any) -> None:
        self._table.insert(self.get(name)._replace(**changes)._asdict(), replace=True)
