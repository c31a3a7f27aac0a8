"""What has been seen in which mailbox. A person's moves are told from this."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

# In place of a label, for a source of sent mail.
SENT = 2


class Place(NamedTuple):
    """A source under one label. `cursor` is the source's own."""

    id: int
    cursor: bytes
    is_new: bool


class Sighting(NamedTuple):
    """One copy of a message. `trace` and `arrived` tell one delivery of it from another.

    `came` and `gone` are when the run before the one that noticed had started. A copy `is_away` if
    its whole mailbox went with it. One that waits has a `due` time, and is also looked at again
    when its `flags` change, or if it `is_contested`, when the ham copy goes.
    """

    place: int
    key: bytes
    is_spam: bool
    digest: bytes
    trace: int
    arrived: float
    flags: int
    came: float
    gone: float | None = None
    is_away: bool = False
    due: float | None = None
    is_contested: bool = False


class Sightings:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def last_run(self) -> float:
        """When the last finished run started."""
        return float(self._run("SELECT total(started) FROM last_retrain").fetchone()[0])

    def finish_run(self, started: float, places: Iterable[int], forget_before: float) -> None:
        self._run("UPDATE last_retrain SET started = ?", (started,))
        self._run_many(
            "UPDATE places SET followed = ? WHERE id = ?", ((started, p) for p in places)
        )
        for statement in (
            "DELETE FROM sightings WHERE place IN (SELECT id FROM places WHERE followed < ?)",
            "DELETE FROM places WHERE followed < ?",
            "DELETE FROM sightings WHERE gone < ?",
            "DELETE FROM filing WHERE seen < ?",
        ):
            self._run(statement, (forget_before,))

    def place(self, name: bytes, is_spam: int) -> Place | None:
        """It `is_new` until a run has finished with it."""
        query = "SELECT id, cursor, followed IS NULL FROM places WHERE name = ? AND is_spam = ?"
        row = self._run(query, (name, is_spam)).fetchone()
        return Place(*row) if row else None

    def save_cursor(self, name: bytes, is_spam: int, cursor: bytes) -> Place:
        self._run(
            "INSERT INTO places (name, is_spam, cursor) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET cursor = excluded.cursor WHERE cursor != excluded.cursor",
            (name, is_spam, cursor),
        )
        place = self.place(name, is_spam)
        assert place
        return place

    def keys(self, place: int, *, away: bool = False) -> set[bytes]:
        """Those of the copies that were there at the last look, or else of those that are away."""
        state = "gone IS NOT NULL AND is_away" if away else "gone IS NULL"
        rows = self._run(f"SELECT key FROM sightings WHERE place = ? AND {state}", (place,))
        return {key for (key,) in rows}

    def set_gone(self, place: int, keys: Iterable[bytes], gone: float | None, away: bool) -> None:
        self._run_many(
            "UPDATE sightings SET gone = ?, is_away = ? WHERE place = ? AND key = ?",
            ((gone, away, place, key) for key in keys),
        )

    def waiting(self) -> list[Sighting]:
        rows = self._run("SELECT * FROM sightings WHERE due IS NOT NULL AND gone IS NULL")
        return list(map(Sighting._make, rows))

    def at(self, place: int, key: bytes) -> Sighting | None:
        query = "SELECT * FROM sightings WHERE place = ? AND key = ?"
        row = self._run(query, (place, key)).fetchone()
        return Sighting._make(row) if row else None

    def of(self, digest: bytes) -> list[Sighting]:
        rows = self._run("SELECT * FROM sightings WHERE digest = ?", (digest,))
        return list(map(Sighting._make, rows))

    def record(self, sightings: Iterable[Sighting]) -> None:
        values = ", ".join("?" * len(Sighting._fields))
        self._run_many(f"INSERT OR REPLACE INTO sightings VALUES ({values})", sightings)

    def drop(self, sightings: Iterable[Sighting]) -> None:
        keys = [each[:2] for each in sightings]
        self._run_many("DELETE FROM sightings WHERE place = ? AND key = ?", keys)

    def filing_signs(self) -> Counter[str]:
        """Each sign's sum, and as "... lately" its sum since spam was last seen to be filed."""
        query = (
            "SELECT sign, sum(messages) FROM filing GROUP BY sign UNION ALL "
            "SELECT sign || ' lately', sum(messages) FROM filing WHERE seen > "
            "(SELECT max(seen) FROM filing WHERE sign IN ('new in spam', 'unread in spam')) "
            "GROUP BY sign"
        )
        return Counter(dict(self._run(query)))

    def add_filing_signs(self, signs: Counter[str], seen: float) -> None:
        rows = [(seen, sign, messages) for sign, messages in signs.items()]
        self._run_many("INSERT INTO filing VALUES (?, ?, ?)", rows)
