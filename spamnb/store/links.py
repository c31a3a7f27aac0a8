"""Connections to a store that follow its file when it is created or replaced."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from functools import cache

from spamnb.errors import StoreError
from spamnb.settings import IN_MEMORY
from spamnb.store import files, replicas, schema
from spamnb.store.session import Session

_PAUSE_SECONDS = 0.002
_RESTART = "start Litestream again"


class Link:
    """A link to a store that keeps the connection that it is given. Its users take the `lock`."""

    def __init__(self, connection: sqlite3.Connection | None = None) -> None:
        self.lock = threading.RLock()
        self._connection = connection
        self._session: Session | None = None
        if connection:
            weakref.finalize(self, connection.close)

    def connect(self) -> sqlite3.Connection:
        assert self._connection
        return self._connection

    def is_current(self) -> bool:
        return True

    def begin(self) -> sqlite3.Connection:
        """Start a transaction for reading."""
        connection = self.connect()
        connection.execute("BEGIN")
        return connection

    def end(self) -> bool:
        """Finish reading, and say whether what was read can be trusted."""
        assert self._connection
        self._connection.rollback()
        return True

    def session(self) -> Session:
        assert self._connection
        if self._session is None or not self._session.is_current():
            self._session = Session(self._connection)
        return self._session

    def drop_session(self) -> None:
        self._session = None

    def close(self) -> None:
        self.drop_session()


class _FileLink(Link):
    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path
        self._identity: tuple[int, int] | None = None
        self._close: Callable[[], object] = lambda: None

    def connect(self) -> sqlite3.Connection:
        if not (self._connection and self.is_current()):
            self.close()
            self._identity = files.identify(self._path)
            self._connection = self._open()
        return self._connection

    def is_current(self) -> bool:
        return files.identify(self._path) == self._identity

    def close(self) -> None:
        if self._connection:
            self._connection = self._session = None
            self._close()

    def _open(self) -> sqlite3.Connection:
        raise NotImplementedError


class Writer(_FileLink):
    def _open(self) -> sqlite3.Connection:
        connection = files.connect(self._path, writable=True)
        # Also at exit, so that a program that never calls close() leaves the files in order.
        self._close = weakref.finalize(self, files.close_writer, connection, self._path)
        return connection


class Reader(_FileLink):
    """A link for reading. A missing store reads as empty, and one in an older format as today's.

    On a follower it waits for an update to be whole, and failing that reads an earlier copy.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._home = path
        self._is_follower = self._has_fallen_back = False
        self._format = schema.FORMAT
        # The file's version, while it is read without SQLite's locks.
        self._unlocked_at: tuple[int, int] | None = None

    def is_current(self) -> bool:
        assert self._connection
        if not super().is_current():
            return False
        if self._unlocked_at:
            return not self._was_disturbed() and files.is_log_empty(self._path)
        if self._format == schema.FORMAT:
            return True
        return schema.format_of(self._connection, self._path) == self._format

    def begin(self) -> sqlite3.Connection:
        self._is_follower = replicas.is_follower(self._home)
        if not self._is_follower:
            self._path = self._home
            return super().begin()
        patience = 0 if self._has_fallen_back else replicas.UPDATE_SECONDS
        deadline = time.monotonic() + patience
        error: Exception = StoreError(f"{self._home}: an update was cut short; {_RESTART}")
        while replicas.is_followed(self._home):
            try:
                if connection := self._begin_if_whole(self._home):
                    self._has_fallen_back = False
                    return connection
            except (StoreError, sqlite3.Error, OSError) as failure:
                error = failure
                break
            if time.monotonic() > deadline or replicas.is_overdue(self._home):
                break
            time.sleep(_PAUSE_SECONDS)
        if (copy := replicas.last_sound_copy(self._home)) is None:
            raise error
        self._has_fallen_back = True
        return self._begin_on(copy)

    def end(self) -> bool:
        is_sound = super().end() and not self._was_disturbed()
        # An open connection can lock Litestream out, and wouldn't notice all that it writes.
        if self._is_follower:
            self.close()
        return is_sound

    def _open(self) -> sqlite3.Connection:
        if self._identity:
            connection, self._unlocked_at = files.connect_reader(self._path)
        else:
            connection, self._unlocked_at = empty_database(), None
        self._close = weakref.finalize(self, connection.close)
        self._format = schema.format_of(connection, self._path)
        return connection

    def _was_disturbed(self) -> bool:
        return self._unlocked_at is not None and files.version(self._path) != self._unlocked_at

    def _begin_if_whole(self, copy: str) -> sqlite3.Connection | None:
        is_whole = False
        try:
            connection = self._begin_on(copy)
            connection.execute("PRAGMA schema_version")  # takes the lock that Litestream heeds
            is_whole = replicas.is_whole(copy)
        finally:
            if not is_whole:
                self.close()
        return connection if is_whole else None

    def _begin_on(self, copy: str) -> sqlite3.Connection:
        self.close()
        self._path = copy
        return super().begin()


def empty_database() -> sqlite3.Connection:
    connection = sqlite3.connect(IN_MEMORY, isolation_level=None, check_same_thread=False)
    connection.deserialize(_empty_image())
    connection.execute("UPDATE seal SET key = randomblob(32)")
    return connection


@cache
def _empty_image() -> bytes:
    """An empty store, as bytes.

    Running the migrations for each person who has no store would slow a server down.
    """
    connection = sqlite3.connect(IN_MEMORY, isolation_level=None)
    schema.migrate(connection, 0)
    image = connection.serialize()
    connection.close()
    return image
