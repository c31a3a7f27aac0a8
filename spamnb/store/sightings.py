"""What has been seen in which mailbox. A person's moves are told from this."""

import sqlite3
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from spamnb.mail.verdicts import Mark


class Role(IntEnum):
    """What a followed mailbox is for."""

    HAM = 0
    SPAM = 1
    SENT = 2
    UNSURE = 3
    TRASH = 4

    @staticmethod
    def of_label(is_spam: bool) -> "Role":
        return Role.SPAM if is_spam else Role.HAM


class Place(NamedTuple):
    """A source in one role. `cursor` is the source's own, and `last_look` 0 before the first."""

    id: int
    cursor: bytes
    last_look: float


class Copy(NamedTuple):
    """One copy of a message. `trace` and `arrived` tell one delivery of it from another.

    It `came` after that look at its mailbox, and was `gone` by that one. `mark` is the verdict that
    spamnb gave it. A copy that `is_backlog` lay there from the start, and is yet to be considered.
    """

    place: int
    key: bytes
    role: Role
    digest: bytes = b""
    trace: int = 0
    arrived: float = 0
    flags: int = 0
    came: float = 0
    gone: float | None = None
    mark: Mark | None = None
    is_backlog: bool = False
    # Delivered to a folder that `imap` filters, and not yet dealt with.
    is_unjudged: bool = False

    @property
    def delivery(self) -> tuple[bytes, int, float]:
        return self.digest, self.trace, self.arrived

    @property
    def address(self) -> tuple[int, bytes]:
        return self.place, self.key


class Sightings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def last_run(self) -> float:
        """When the last finished run started."""
        return float(self._run("SELECT total(started) FROM last_retrain").fetchone()[0])

    def place(self, name: bytes, role: Role, account: str) -> Place:
        """The place of a source in a role, made if need be. Local folders have no `account`."""
        self._run(
            "INSERT INTO places (name, role, cursor, account) VALUES (?1, ?2, x'', ?3) "
            "ON CONFLICT DO UPDATE SET account = ?3 WHERE account != ?3",
            (name, role, account),
        )
        query = "SELECT id, cursor, coalesce(followed, 0) FROM places WHERE name = ? AND role = ?"
        return Place(*self._run(query, (name, role)).fetchone())

    def places(self, account: str) -> list[tuple[bytes, int]]:
        """The names and roles of an account's places."""
        return self._run("SELECT name, role FROM places WHERE account = ?", (account,)).fetchall()

    def seen_in(self, name: bytes) -> tuple[bytes, dict[bytes, bytes]]:
        """A source's cursor, and the digest at each of its keys."""
        # A folder whose role has changed has a place for each.
        latest = "SELECT id, cursor FROM places WHERE name = ? ORDER BY followed DESC"
        row = self._run(latest, (name,)).fetchone()
        if not row:
            return b"", {}
        place, cursor = row
        query = "SELECT key, digest FROM sightings WHERE place = ? AND gone IS NULL"
        return cursor, dict(self._run(query, (place,)))

    def roles(self, digest: bytes) -> set[Role]:
        """The roles of the places where the message lies."""
        rows = self._run("SELECT role FROM sightings WHERE digest = ? AND gone IS NULL", (digest,))
        return {Role(role) for (role,) in rows}

    def lies_outside(self, digest: bytes, account: str) -> bool:
        """Whether another account keeps the message as good mail."""
        query = (
            "SELECT 1 FROM sightings CROSS JOIN places ON places.id = place "
            "WHERE digest = ? AND account != ? AND gone IS NULL AND sightings.role = ?"
        )
        return bool(self._run(query, (digest, account, Role.HAM)).fetchone())

    def save_look(self, place: int, cursor: bytes, time: float) -> None:
        self._run("UPDATE places SET followed = ? WHERE id = ?", (time, place))
        self._run("UPDATE places SET cursor = ?1 WHERE id = ?2 AND cursor != ?1", (cursor, place))

    def finish_run(self, account: str, started: float, forget_before: float, grace: float) -> None:
        """Record a run, and forget what is stale. Other accounts get `grace` seconds more."""
        self._run("UPDATE last_retrain SET started = ?", (started,))
        limit = "CASE account WHEN :account THEN :before ELSE :before - :grace END"
        stale = f"FROM places WHERE followed < {limit}"
        for statement in (
            f"DELETE FROM sightings WHERE place IN (SELECT id {stale})",
            f"DELETE {stale}",
            "DELETE FROM sightings WHERE gone < :before "
            "AND +place IN (SELECT id FROM places WHERE account = :account)",
            f"DELETE FROM waiting WHERE due < {limit}",
        ):
            self._run(statement, {"account": account, "before": forget_before, "grace": grace})

    def present(self, place: int) -> dict[bytes, int | None]:
        """The keys at the last look, each with its flags, or with None for backlog."""
        query = (
            "SELECT key, CASE WHEN NOT is_backlog THEN flags END FROM sightings "
            "WHERE place = ? AND gone IS NULL"
        )
        return dict(self._run(query, (place,)))

    def unjudged(self, place: int) -> list[Copy]:
        query = "SELECT * FROM sightings WHERE is_unjudged AND place = ? AND gone IS NULL"
        return list(map(Copy._make, self._run(query, (place,))))

    def arrivals(self, place: int) -> dict[bytes, float]:
        return dict(self._run("SELECT key, arrived FROM sightings WHERE place = ?", (place,)))

    def at(self, place: int, key: bytes) -> Copy | None:
        query = "SELECT * FROM sightings WHERE place = ? AND key = ?"
        row = self._run(query, (place, key)).fetchone()
        return Copy._make(row) if row else None

    def of(self, digest: bytes, account: str) -> list[Copy]:
        query = (
            "SELECT sightings.* FROM sightings CROSS JOIN places ON places.id = place "
            "WHERE digest = ? AND account = ?"
        )
        return list(map(Copy._make, self._run(query, (digest, account))))

    def record(self, *copies: Copy) -> None:
        self._run_many(_RECORD, copies)

    def drop(self, addresses: Iterable[tuple[int, bytes]]) -> None:
        self._run_many("DELETE FROM sightings WHERE place = ? AND key = ?", addresses)


_RECORD = f"INSERT OR REPLACE INTO sightings VALUES ({', '.join('?' * len(Copy._fields))})"
