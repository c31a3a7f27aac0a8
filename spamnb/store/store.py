"""Transactions on a store. Readers never wait for writers, and never create or change anything."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext

from spamnb import forks
from spamnb.errors import StoreChangedError, StoreError
from spamnb.settings import IN_MEMORY
from spamnb.store import files, locks, replicas, senders
from spamnb.store.ledger import Ledger
from spamnb.store.links import Link, Reader, Writer, empty_database
from spamnb.store.session import Session

_CACHE_KB, _BULK_CACHE_KB = 2000, 8000


class Store:
    """A store, and its transactions.

    It is safe to share between threads. Connections open on first use, and again after `close`.
    """

    # Under a person's store lies the shared one.
    shared: "Store | None" = None

    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self._reader: Link = Reader(self.path)
        self._writer: Link = Writer(self.path)
        forks.close_before_each(self)
        self._holds_erased_words = False

    def exists(self) -> bool:
        return files.identify(self.path) is not None

    def create(self) -> None:
        """Make the store, unless it exists."""
        with forks.held_off, files.named_errors(self.path):
            replicas.refuse_follower(self.path)
            if self.shared:  # no other host would hear of what this store learnt
                replicas.refuse_follower(self.shared.path)
            if not self.exists():
                files.create(self.path)

    def require(self) -> None:
        if not self.exists():
            raise StoreError(f"{self.path}: there is no store here yet")

    def reading(self) -> AbstractContextManager[Session]:
        """A consistent view, for a moment. A store that doesn't exist yet reads as empty."""
        return self._session_on(self._reader)

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A consistent view, for work that takes so long that scoring mustn't wait for it."""
        with self._own_link() as link, self._session_on(link) as session:
            yield session

    @contextmanager
    def raw_snapshot(self) -> Iterator[sqlite3.Connection]:
        """A bare connection's snapshot, for work that must go on where the totals can't be read."""
        with self._own_link() as link, self._transaction_on(link) as connection:
            yield connection

    @contextmanager
    def writing(self, *, in_bulk: bool = False) -> Iterator[Session]:
        """A transaction that takes effect wholly or not at all. Creates the store if need be.

        `in_bulk` gives SQLite more memory.
        """
        with self.raw_writing() as connection:
            connection.execute(f"PRAGMA cache_size = -{_BULK_CACHE_KB if in_bulk else _CACHE_KB}")
            session = self._writer.session()
            session.read_shared = self.shared.reading if self.shared else None
            yield session
            self._holds_erased_words |= session.save()
            if len(session.words):
                self._writer.drop_session()

    @contextmanager
    def raw_writing(self) -> Iterator[sqlite3.Connection]:
        with forks.held_off, self._writer.lock, files.named_errors(self.path):
            with self.alone() as connection:
                connection.execute("BEGIN IMMEDIATE")
            try:
                yield connection
                connection.execute("COMMIT")
            except BaseException:
                self._writer.drop_session()
                connection.rollback()
                raise
            if self._holds_erased_words:
                self._holds_erased_words = not files.empty_log(connection)

    @contextmanager
    def alone(self) -> Iterator[sqlite3.Connection]:
        """The writer's connection, outside any transaction, while no other writer can start."""
        with forks.held_off, self._writer.lock, files.named_errors(self.path):
            while True:
                self.create()
                connection = self._writer.connect()
                with self._queue_to_write():
                    if self._writer.is_current():  # `restore` may have been ahead in the queue
                        yield connection
                        return

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        """A snapshot of the ledger alone, which can be read where the totals can't."""
        with self.raw_snapshot() as connection:
            yield Ledger(connection)

    def beat(self) -> None:
        """On a primary, give followers a sign of life."""
        with self._transaction_on(self._reader) as connection:
            is_primary = replicas.is_replicated(connection)
        if is_primary:
            with self.raw_writing() as connection:
                replicas.beat(connection)

    def derive_senders(self) -> None:
        """Derive the senders of messages that were imported from a format that lacked them."""
        with self.raw_writing() as connection:
            senders.derive_from_words(connection)

    @contextmanager
    def sole_run(self, job: str | None) -> Iterator[bool]:
        """Whether nobody else, in any thread or process, has this job. None means every job."""
        self.create()
        with locks.sole_run(self.path, job) as is_alone:
            yield is_alone

    def close(self) -> None:
        for link in (self._reader, self._writer):
            with forks.held_off, link.lock:
                link.close()

    def _queue_to_write(self) -> AbstractContextManager[None]:
        return locks.queue_to_write(self.path)

    @contextmanager
    def _own_link(self) -> Iterator[Link]:
        with forks.held_off, closing(Reader(self.path)) as link:
            yield link

    @contextmanager
    def _session_on(self, link: Link) -> Iterator[Session]:
        with self._transaction_on(link):
            session = link.session()
            if self.shared:
                session.read_shared = (
                    self.shared.reading if link is self._reader else self.shared.snapshot
                )
            yield session

    @contextmanager
    def _transaction_on(self, link: Link) -> Iterator[sqlite3.Connection]:
        with forks.held_off, link.lock, files.named_errors(self.path):
            connection = link.begin()
            try:
                yield connection
            finally:
                if not link.end():
                    raise StoreChangedError(f"{self.path}: written to while it was read; try again")


class ScratchStore(Store):
    """A store that has no name, and so goes with its process however that ends."""

    def __init__(self, connection: sqlite3.Connection | None = None, name: str = IN_MEMORY) -> None:
        self.path = name
        self._reader = self._writer = Link(connection or empty_database())
        self._holds_erased_words = False
        self._running: dict[str, threading.Lock] = {}

    def exists(self) -> bool:
        return True

    @contextmanager
    def sole_run(self, job: str | None) -> Iterator[bool]:
        lock = self._running.setdefault(job or "", threading.Lock())
        is_alone = lock.acquire(blocking=False)
        try:
            yield is_alone
        finally:
            if is_alone:
                lock.release()

    def _queue_to_write(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def _own_link(self) -> Iterator[Link]:
        yield self._reader


def open_store(path: str) -> Store:
    return ScratchStore() if path == IN_MEMORY else Store(path)


@contextmanager
def scratch_session() -> Iterator[Session]:
    """An empty model in memory. It is never saved, so its words never leave their table."""
    with closing(empty_database()) as connection:
        connection.execute("BEGIN")
        yield Session(connection)
