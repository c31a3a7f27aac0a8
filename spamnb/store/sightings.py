"""What `retrain` has seen in which place, so that its cost follows what is new."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple


class Place(NamedTuple):
    """A Maildir, or any other mail file, under one label.

    For a file, `version` changes when the file does. An mbox has been read up to `read_to`, and
    `fingerprint` tells whether that part still stands.
    """

    id: int
    path: bytes
    is_spam: bool
    version: str = ""
    read_to: int = 0
    fingerprint: bytes = b""


class Sighting(NamedTuple):
    """A message in a place. `key` is its Maildir name, or elsewhere its digest.

    `due` is None once it has been dealt with. Otherwise it waits until then, or until its read flag
    changes. A `contested` one is in a spam folder, and yields to a copy in a ham folder.
    """

    place: int
    key: bytes
    digest: bytes
    offset: int
    was_read: bool | None
    due: float | None
    contested: bool


class Sightings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def last_run(self) -> float:
        """When the last finished run started."""
        return float(self._run("SELECT total(started) FROM last_retrain").fetchone()[0])

    def set_last_run(self, started: float) -> None:
        self._run("UPDATE last_retrain SET started = ?", (started,))

    def places(self) -> dict[tuple[bytes, bool], Place]:
        return {row[1:3]: Place(*row) for row in self._run("SELECT * FROM places")}

    def save_places(self, places: Iterable[Place]) -> None:
        self._run_many("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?, ?, ?)", places)

    def drop_places(self, places: Iterable[Place]) -> None:
        ids = [(place.id,) for place in places]
        self._run_many("DELETE FROM sightings WHERE place = ?", ids)
        self._run_many("DELETE FROM places WHERE id = ?", ids)

    def keys(self, place: int) -> set[bytes]:
        return {key for (key,) in self._run("SELECT key FROM sightings WHERE place = ?", (place,))}

    def waiting(self) -> list[Sighting]:
        return list(map(Sighting._make, self._run("SELECT * FROM sightings WHERE due IS NOT NULL")))

    def of(self, digest: bytes) -> list[tuple[bool, Sighting]]:
        """Each sighting of a message, with whether its place holds spam."""
        rows = self._run(
            "SELECT is_spam, sightings.* FROM sightings JOIN places ON id = place WHERE digest = ?",
            (digest,),
        )
        return [(bool(row[0]), Sighting._make(row[1:])) for row in rows]

    def record(self, sighting: Sighting) -> None:
        self._run("INSERT OR REPLACE INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?)", sighting)

    def drop(self, keys: Iterable[tuple[int, bytes]]) -> None:
        self._run_many("DELETE FROM sightings WHERE place = ? AND key = ?", keys)

    def release_contested(self) -> int:
        """Make due each contested sighting whose rival is gone, and say how many."""
        return self._run(
            """UPDATE sightings AS own SET due = 0 WHERE due > 0 AND contested AND NOT EXISTS (
                SELECT * FROM sightings JOIN places ON id = place
                WHERE digest = own.digest AND NOT is_spam)"""
        ).rowcount
