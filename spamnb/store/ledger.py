"""The ledger: every learnt message's digest, label, weight and words."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from spamnb.model.kinds import EDITION
from spamnb.store.packing import pack, unpack

# Who gave the label: a person, for this one message; the folder it lay in; or the filter itself.
# The first is a decision, and the others are presumptions.
Origin = Literal["hand", "folder", "auto"]


class Entry(NamedTuple):
    """One learnt message.

    `decided` is when the label was given, or 0 if that isn't known. A doubted message has a
    presumed label that the others speak against, and gets no weight.
    """

    digest: bytes
    is_spam: bool
    weight: int
    origin: Origin
    decided: float
    arrived: float
    word_ids: Sequence[int]
    edition: int = EDITION
    sender: str = ""
    is_doubted: bool = False


class Dismissal(NamedTuple):
    """The record that a message was forgotten or pruned.

    `decided` is when it was forgotten, 0 if it was pruned, and None if neither happened. `is_spam`
    is the label that it had, if that came from a folder.
    """

    decided: float | None = None
    is_spam: bool | None = None


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def __iter__(self) -> Iterator[Entry]:
        """The entries by digest, without its index, so that export outlives damage to that."""
        for row in self._run("SELECT rowid FROM main.messages NOT INDEXED ORDER BY digest"):
            yield _entry(self._run("SELECT * FROM messages WHERE rowid = ?", row).fetchone())

    def get(self, digest: bytes) -> Entry | None:
        row = self._run("SELECT * FROM messages WHERE digest = ?", (digest,)).fetchone()
        return _entry(row) if row else None

    def label(self, digest: bytes) -> tuple[bool, Origin, float] | None:
        query = "SELECT is_spam, origin, decided FROM messages WHERE digest = ?"
        return self._run(query, (digest,)).fetchone() or None

    def add(self, entries: Sequence[Entry]) -> None:
        self._run_many(
            f"INSERT INTO messages VALUES ({', '.join('?' * len(Entry._fields))})",
            (each._replace(word_ids=pack(each.word_ids)) for each in entries),
        )
        for table in ("dismissed", "remembered", "waiting"):
            if self._run(f"SELECT 1 FROM {table}").fetchone():
                digests = [(each.digest,) for each in entries]
                self._run_many(f"DELETE FROM {table} WHERE digest = ?", digests)

    def remove(self, digest: bytes) -> None:
        self._run("DELETE FROM messages WHERE digest = ?", (digest,))

    def set_weight(self, digest: bytes, weight: int) -> None:
        self._run("UPDATE messages SET weight = ? WHERE digest = ?", (weight, digest))

    def set_doubted(self, digest: bytes, is_doubted: bool) -> None:
        self._run("UPDATE messages SET is_doubted = ? WHERE digest = ?", (is_doubted, digest))

    def set_origin(self, digest: bytes, origin: Origin, decided: float) -> None:
        self._run(
            "UPDATE messages SET origin = ?, decided = ?, is_doubted = 0 WHERE digest = ?",
            (origin, decided, digest),
        )

    def dismiss(self, digest: bytes, dismissal: Dismissal) -> None:
        """Record that a message was forgotten or pruned, so that folders don't bring it back."""
        self._run("INSERT OR REPLACE INTO dismissed VALUES (?, ?, ?)", (digest, *dismissal))

    def dismissal(self, digest: bytes) -> Dismissal:
        query = "SELECT decided, is_spam FROM dismissed WHERE digest = ?"
        row = self._run(query, (digest,)).fetchone()
        return Dismissal(*row) if row else Dismissal()

    def dismissals(self) -> Iterator[tuple[bytes, Dismissal]]:
        rows = self._run("SELECT digest, decided, is_spam FROM dismissed ORDER BY digest")
        return ((digest, Dismissal(decided, is_spam)) for digest, decided, is_spam in rows)

    def sample(self, seed: bytes, is_spam: bool, weighted: bool, count: int) -> list[bytes]:
        """Digests that follow `seed`, wrapping round: a random sample that can be repeated."""
        query = (
            "SELECT digest FROM messages WHERE is_spam = ? AND (weight != 0) = ? AND digest {} ? "
            "ORDER BY digest LIMIT ?"
        )
        rows = self._run(query.format(">"), (is_spam, weighted, seed, count)).fetchall()
        if len(rows) < count:
            rows += self._run(query.format("<"), (is_spam, weighted, seed, count - len(rows)))
        return [digest for (digest,) in rows]

    def labels(self) -> Iterator[tuple[bytes, bool, float]]:
        """Each message's digest, class and time of decision."""
        return self._run("SELECT digest, is_spam, decided FROM messages")

    def fits(self) -> Iterator[tuple[bytes, bool, int, bool]]:
        """Each message's digest, class, weight and whether it is doubted, by digest."""
        return self._run("SELECT digest, is_spam, weight, is_doubted FROM messages ORDER BY digest")

    def senders(self) -> Iterator[str]:
        """Each message's sender, in the order of their digests."""
        return (row[0] for row in self._run("SELECT sender FROM messages ORDER BY digest"))

    def in_doubt(self, since: float) -> list[bytes]:
        """Presumed labels that are doubted, and recent spam that looks enough like ham to weigh."""
        query = (
            "SELECT digest FROM messages WHERE origin != 'hand' "
            "AND (is_doubted OR (weight > 0 AND arrived >= ?)) ORDER BY arrived DESC"
        )
        return [digest for (digest,) in self._run(query, (since,))]

    def arrivals(self, is_spam: bool) -> list[tuple[float, bytes]]:
        """When each message of a class arrived, oldest first."""
        query = "SELECT arrived, digest FROM messages WHERE +is_spam = ? ORDER BY arrived, rowid"
        return self._run(query, (is_spam,)).fetchall()


def _entry(row: tuple[Any, ...]) -> Entry:
    entry = Entry._make(row[: len(Entry._fields)])  # an old format's view adds the rowid
    return entry._replace(is_spam=bool(entry.is_spam), word_ids=unpack(entry.word_ids))  # type: ignore[arg-type]
