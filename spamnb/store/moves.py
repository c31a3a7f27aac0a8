"""The moves that spamnb has made on an IMAP server, or has begun."""

import sqlite3
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlite_utils import Database

# It is "moving" or "copying" from just before the server is told until the outcome is known, and
# "copied" while the original is still to be removed. It is "due" again if it didn't happen.
State = Literal["moving", "copying", "copied", "moved", "due"]


class Move(NamedTuple):
    """The move of one delivery, from `key` in `folder`.

    Its copy in `target` has a key above `target_top`. `run` is when the run that made it started,
    or 0 for a move that can't be undone.
    """

    account: str
    digest: bytes
    trace: int
    arrived: float
    state: State
    key: bytes
    target_top: bytes
    folder: str
    target: str
    run: float

    @property
    def delivery(self) -> tuple[bytes, int, float]:
        return self.digest, self.trace, self.arrived


class Moves:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._table = Database(connection, execute_plugins=False).table("moves")

    def unfinished(self, account: str) -> list[Move]:
        return self._where("account = ? AND state IN ('moving', 'copying', 'copied')", account)

    def due(self, account: str) -> list[Move]:
        return self._where("account = ? AND state = 'due'", account)

    def made_since(self, account: str, run: float) -> list[Move]:
        return self._where("account = ? AND state = 'moved' AND run > 0 AND run >= ?", account, run)

    def last_run(self, account: str) -> float:
        """When the last run that moved anything started."""
        made = "account = ? AND state = 'moved'"
        rows = list(self._table.rows_where(made, [account], order_by="run DESC", limit=1))
        return rows[0]["run"] if rows else 0

    def record(self, moves: Iterable[Move]) -> None:
        self._table.insert_all(map(Move._asdict, moves), replace=True)

    def drop_unsighted(self) -> None:
        self._table.delete_where(
            "state IN ('moved', 'due') "
            "AND NOT EXISTS (SELECT 1 FROM sightings WHERE sightings.digest = moves.digest)"
        )

    def _where(self, condition: str, *values: object) -> list[Move]:
        return [Move(**row) for row in self._table.rows_where(condition, values)]
