"""The verdicts that were delivered to one person, in a private file of its own."""

import math
import os
import re
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from spamnb import forks
from spamnb.errors import StoreError
from spamnb.private import make_folders
from spamnb.store import files
from spamnb.units import DAY_SECONDS

# A delivery gives up its entry rather than wait longer.
_DELIVERY_WAIT_SECONDS, _WAIT_SECONDS = 0.1, 10
# More than one, so that deliveries alone work off any backlog.
_EXPIRED_PER_ENTRY = 20
_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS deliveries (
    time REAL NOT NULL,
    digest BLOB NOT NULL,
    sender TEXT NOT NULL,
    subject TEXT NOT NULL,
    verdict TEXT NOT NULL,
    probability REAL NOT NULL,
    reason TEXT
);
CREATE INDEX IF NOT EXISTS deliveries_by_time ON deliveries (time);
CREATE INDEX IF NOT EXISTS deliveries_by_digest ON deliveries (digest);
"""
_LATER_COLUMNS = ("account", "message_id", "action")
_FORMAT = 2

DELIVERED = "delivered"
_ID_BYTES = 5


class Delivery(NamedTuple):
    time: float
    digest: bytes
    sender: str
    subject: str
    verdict: str
    probability: float
    reason: str | None
    account: str | None = None
    message_id: str | None = None
    action: str | None = DELIVERED


def id_of(digest: bytes) -> str:
    """What people name a message by."""
    return digest[:_ID_BYTES].hex()


class History:
    """One person's delivered verdicts.

    Nothing older than `days` is shown or kept. Without a `path`, nothing is kept at all.
    """

    _page_entries = 2000

    def __init__(self, path: str | None, days: float) -> None:
        self._path, self._days = path, days
        self._lock = threading.Lock()
        # `record` keeps its connection for as long as the path names the same file.
        self._recorder: sqlite3.Connection | None = None
        self._recorder_inode = 0
        self._close: Callable[[], object] = lambda: None
        forks.close_before_each(self)

    @property
    def is_on(self) -> bool:
        return self._path is not None and self._days > 0

    def record(self, delivery: Delivery, replacing: bool = False) -> None:
        """Record a delivery. With `replacing`, it takes the place of the message's latest entry."""
        assert self._path
        with forks.held_off, self._lock, self._named_errors():
            if not self._recorder or self._recorder_inode != _inode(self._path):
                self._close()
                self._recorder = None
                self._recorder = self._connect(_DELIVERY_WAIT_SECONDS)
                self._recorder_inode = _inode(self._path)
                # A connection that is merely dropped lingers until the next garbage collection.
                self._close = weakref.finalize(self, self._recorder.close)
            with self._recorder as connection:
                if replacing:
                    latest = "SELECT max(rowid) FROM deliveries WHERE digest = ?"
                    query = f"DELETE FROM deliveries WHERE rowid = ({latest})"
                    connection.execute(query, (delivery.digest,))
                values = ", ".join("?" * len(delivery))
                connection.execute(f"INSERT INTO deliveries VALUES ({values})", delivery)
                connection.execute(
                    "DELETE FROM deliveries WHERE rowid IN "
                    "(SELECT rowid FROM deliveries WHERE time < ? LIMIT ?)",
                    (self._start(), _EXPIRED_PER_ENTRY),
                )

    def newest_first(
        self, days: float | None = None, digest: bytes | None = None
    ) -> Iterator[list[Delivery]]:
        """The entries, newest first, in pages, so that a reader who pauses holds nothing open."""
        which = "time >= :start" if digest is None else "+time >= :start AND digest = :digest"
        query = (
            f"SELECT rowid, * FROM deliveries WHERE {which} AND (time, rowid) < (:time, :row) "
            f"ORDER BY time DESC, rowid DESC LIMIT {self._page_entries}"
        )
        values = {"start": self._start(days), "digest": digest, "time": math.inf, "row": 0}
        while True:
            with self._opened() as connection:
                rows = connection.execute(query, values).fetchall() if connection else []
            if rows:
                yield [Delivery(*fields) for _, *fields in rows]
            if len(rows) < self._page_entries:
                return
            values["row"], values["time"], *_ = rows[-1]

    def with_id(self, name: str) -> Delivery | None:
        if not re.fullmatch(f"[0-9a-fA-F]{{{2 * _ID_BYTES}}}", name):
            return None
        query = (
            "SELECT * FROM deliveries WHERE digest BETWEEN ? AND ? AND +time >= ? ORDER BY -time"
        )
        prefix = bytes.fromhex(name)
        values = (prefix, prefix + b"\xff" * 32, self._start())
        with self._opened() as connection:
            row = connection.execute(query, values).fetchone() if connection else None
        return Delivery._make(row) if row else None

    def set_action(self, digests: list[bytes], account: str, action: str) -> None:
        """Set the action of each message's latest delivery to that account."""
        query = (
            "UPDATE deliveries SET action = ? WHERE rowid = "
            "(SELECT max(rowid) FROM deliveries WHERE digest = ? AND account = ?)"
        )
        with self._opened() as connection:
            if connection:
                with connection:
                    connection.executemany(query, [(action, each, account) for each in digests])

    def remove(self, digests: Iterable[bytes] = ()) -> None:
        """Remove these messages' entries, and any that have expired."""
        with self._opened() as connection:
            if connection:
                with connection:
                    rows = [(digest,) for digest in digests]
                    connection.executemany("DELETE FROM deliveries WHERE digest = ?", rows)
                    connection.execute("DELETE FROM deliveries WHERE time < ?", (self._start(),))
                if connection.total_changes:
                    connection.execute("PRAGMA busy_timeout = 1000")
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with forks.held_off, self._lock:
            self._close()
            self._recorder = None

    def _start(self, days: float | None = None) -> float:
        return time.time() - min(self._days, self._days if days is None else days) * DAY_SECONDS

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection | None]:
        if not self._path or not _inode(self._path):
            yield None
            return
        with (
            forks.held_off,
            self._named_errors(),
            closing(self._connect(_WAIT_SECONDS)) as connection,
        ):
            yield connection

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"{self._path}: {error}; the history can safely be deleted") from error

    def _connect(self, timeout: float) -> sqlite3.Connection:
        assert self._path
        if not _inode(self._path):
            make_folders(os.path.dirname(self._path))
            with open(self._path, "ab", opener=_privately) as file:
                if os.geteuid() == 0:  # or the folder's owner couldn't record in it
                    folder = os.stat(os.path.dirname(self._path))
                    os.fchown(file.fileno(), folder.st_uid, folder.st_gid)
        elif not os.path.isfile(self._path):
            raise StoreError(f"{self._path}: not a regular file")
        connection = sqlite3.connect(self._path, timeout=timeout, check_same_thread=False)
        try:
            # A power cut may cost the last entries, or the file. No delivery waits for the disk.
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;")
            connection.execute("PRAGMA cache_size = -200")
            if connection.execute("PRAGMA user_version").fetchone()[0] < _FORMAT:
                _create(connection, timeout)
        except BaseException:
            connection.close()
            raise
        return connection


class ReadOnlyHistory(History):
    """Somebody else's history. A page of everybody's may be in memory at once."""

    _page_entries = 100

    def _connect(self, timeout: float) -> sqlite3.Connection:
        assert self._path
        open(self._path, "rb").close()  # for an error that says what is wrong
        # With no log, the file holds everything. SQLite would want to make one to read it.
        is_at_rest = not os.path.exists(self._path + "-wal")
        uri = files.uri(self._path, writable=False, immutable=is_at_rest)
        return sqlite3.connect(uri, uri=True, timeout=timeout)


def _create(connection: sqlite3.Connection, timeout: float) -> None:
    """Create or upgrade the tables, trying again until the timeout.

    SQLite doesn't wait for others who are changing the journal mode at the same moment.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            connection.executescript(_SCHEMA)
            if connection.execute("PRAGMA user_version").fetchone()[0] < _FORMAT:
                for name in _LATER_COLUMNS:
                    connection.execute(f"ALTER TABLE deliveries ADD COLUMN {name} TEXT")
                connection.execute(f"PRAGMA user_version = {_FORMAT}")
            connection.commit()
            return
        except sqlite3.OperationalError:
            if time.monotonic() > deadline:
                raise
            time.sleep(timeout / 50)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return 0
