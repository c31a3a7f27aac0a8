"""The moves that spamnb has made on an IMAP server, or has begun."""

import sqlite3
from collections.abc import Iterable
from typing import Literal, NamedTuple

# It is "moving" or "copying" from just before the server is told until the outcome is known, and
# "copied" while the original is still to be removed. It is "due" again if it didn't happen.
State = Literal["moving", "copying", "copied", "moved", "due"]


class Move(NamedTuple):
    """Of one delivery, from `key` in `folder`. Its copy in `target` has a key above `target_top`.

    `run` is when the run that made it started, or 0 for a move that can't be undone.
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
        self._run, self._run_many = connection.execute, connection.executemany

    def unfinished(self, account: str) -> list[Move]:
        return self._where("account = ? AND state IN ('moving', 'copying', 'copied')", account)

    def due(self, account: str) -> list[Move]:
        return self._where("account = ? AND state = 'due'", account)

    def made_since(self, account: str, run: float) -> list[Move]:
        return self._where("account = ? AND state = 'moved' AND run > 0 AND run >= ?", account, run)

    def last_run(self, account: str) -> float:
        """The last that moved anything."""
        query = "SELECT coalesce(max(run), 0) FROM moves WHERE account = ? AND state = 'moved'"
        return float(self._run(query, (account,)).fetchone()[0])

    def record(self, moves: Iterable[Move]) -> None:
        values = ", ".join("?" * len(Move._fields))
        self._run_many(f"INSERT OR REPLACE INTO moves VALUES ({values})", moves)

    def drop_unsighted(self) -> None:
        self._run(
            "DELETE FROM moves WHERE state IN ('moved', 'due') "
            "AND NOT EXISTS (SELECT 1 FROM sightings WHERE sightings.digest = moves.digest)"
        )

    def _where(self, condition: str, *values: object) -> list[Move]:
        return list(map(Move._make, self._run(f"SELECT * FROM moves WHERE {condition}", values)))
