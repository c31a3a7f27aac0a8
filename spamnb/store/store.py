"""Transactions on a store. Readers never wait for writers, and never create or change anything."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from spamnb.errors import StoreError
from spamnb.store import files, schema
from spamnb.store.session import Session

# Past this, the words kept in memory between a writer's transactions are dropped.
_CACHED_WORDS = 600_000


class Store:
    """Safe to share between threads. Connections open on first use, and again after `close`."""

    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self._reader = _Link(self.path, writable=False)
        self._writer = _Link(self.path, writable=True)

    def exists(self) -> bool:
        return files.identify(self.path) is not None

    def create(self) -> None:
        """Make the store, unless it exists."""
        with files.named_errors(self.path):
            if not self.exists():
                files.create(self.path)

    def require(self) -> None:
        if not self.exists():
            raise StoreError(f"{self.path}: there is no store here yet")

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """A consistent view. A store that doesn't exist yet reads as empty."""
        with self._reader.lock, files.named_errors(self.path):
            connection = self._reader.connect()
            connection.execute("BEGIN")
            try:
                yield self._reader.session()
            finally:
                connection.rollback()

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that takes effect wholly or not at all. Creates the store if need be."""
        with self.connected() as connection:
            with files.turn(self.path):
                connection.execute("BEGIN IMMEDIATE")
            try:
                session = self._writer.session()
                yield session
                session.save()
                connection.execute("COMMIT")
            except BaseException:
                self._writer.drop_session()
                connection.rollback()
                raise
            if len(session.words) > _CACHED_WORDS:
                self._writer.drop_session()

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """The writer's connection, outside any transaction."""
        with self._writer.lock, files.named_errors(self.path):
            self.create()
            yield self._writer.connect()

    def close(self) -> None:
        for link in (self._reader, self._writer):
            with link.lock:
                link.close()


@contextmanager
def scratch_session() -> Iterator[Session]:
    """An empty model in memory. It is never saved, so its words never leave their table."""
    with closing(_empty_database()) as connection:
        connection.execute("BEGIN")
        yield Session(connection)


class _Link:
    """One connection, which follows the file if it is created or replaced."""

    def __init__(self, path: str, writable: bool) -> None:
        self.lock = threading.RLock()
        self._path, self._writable = path, writable
        self._connection: sqlite3.Connection | None = None
        self._identity: tuple[int, int] | None = None
        self._session: Session | None = None
        self._close: Callable[[], object] = lambda: None

    def connect(self) -> sqlite3.Connection:
        identity = files.identify(self._path)
        if identity != self._identity:
            self.close()
        if self._connection is None:
            if identity or self._writable:
                connection = files.connect(self._path, writable=self._writable)
            else:
                connection = _empty_database()
            self._connection, self._identity = connection, identity
            # Also at exit, so that a program that never calls close() leaves the files in order.
            if self._writable:
                self._close = weakref.finalize(self, files.close_writer, connection, self._path)
            else:
                self._close = weakref.finalize(self, connection.close)
        return self._connection

    def session(self) -> Session:
        assert self._connection
        if self._session is None or not self._session.is_current():
            self._session = Session(self._connection)
        return self._session

    def drop_session(self) -> None:
        self._session = None

    def close(self) -> None:
        if self._connection:
            self._connection = self._session = None
            self._close()


def _empty_database() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    schema.migrate(connection, 0)
    return connection
