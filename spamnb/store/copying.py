"""Copying whole stores, and compacting one."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from spamnb.errors import StoreError
from spamnb.private import make_folders, private_draft, private_replacement
from spamnb.store import files
from spamnb.store.store import Store


def backup(store: Store, path: str | os.PathLike[str], shared: str) -> None:
    """Write a consistent copy, as one self-contained file. Writers carry on meanwhile."""
    store.require()
    target = os.path.realpath(path)
    if target in (store.path, os.path.realpath(shared)):
        raise StoreError(f"{target}: is the store in use; back up to another path")
    if os.path.exists(target + "-wal"):
        raise StoreError(
            f"{target}: has a -wal file, so it is used as a store; choose another path"
        )
    if files.identify(target):
        with files.named_errors(target):  # an earlier backup may be replaced, but nothing else
            files.connect(target, writable=False).close()
    with private_replacement(target) as draft:
        _copy_to_file(store, draft)


@contextmanager
def draft_store(store: Store, *, copy: bool) -> Iterator[Store]:
    """A temporary store beside this one: a copy of it, or empty."""
    make_folders(os.path.dirname(store.path))
    with private_draft(store.path) as path, closing(Store(path)) as draft:
        if copy and store.exists():
            _copy_to_file(store, path)
        yield draft


@contextmanager
def replacing(store: Store, draft: Store) -> Iterator[None]:
    """Keep other writers out for the block, then give the store the draft's contents atomically.

    The file stays the same, so its owner and mode are kept, and readers never notice.
    """
    with store.connected() as target, files.turn(store.path):
        target.executescript("BEGIN IMMEDIATE; COMMIT")  # waits for the writer now at work
        yield
        with draft.connected() as source, files.named_errors(store.path):
            source.backup(target)


def compact(store: Store) -> None:
    """Give free space back, leaving no trace of removed words."""
    from sqlite_utils import Database

    with store.connected() as connection, files.turn(store.path):
        Database(connection, execute_plugins=False).vacuum()
        connection.execute(f"PRAGMA busy_timeout = {files.READ_TIMEOUT_SECONDS * 1000}")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.execute(f"PRAGMA busy_timeout = {files.WRITE_TIMEOUT_SECONDS * 1000}")


def _copy_to_file(store: Store, path: str) -> None:
    with store.reading() as session, closing(sqlite3.connect(path)) as copy:
        session.connection.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")  # readable without side files
