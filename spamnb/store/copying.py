"""Copying whole stores, putting one in another's place, and compacting."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from sqlite_utils import Database

from spamnb.errors import DamagedStoreError, StoreError
from spamnb.private import make_folders, private_draft, private_replacement
from spamnb.store import audit, files, locks, schema
from spamnb.store.store import ScratchStore, Store

DAMAGED_SUFFIX = ".damaged"


def backup(store: Store, path: str) -> None:
    """Write a consistent copy as one file, if the copy is sound. Writers carry on meanwhile."""
    store.require()
    target = os.path.realpath(path)
    if os.path.exists(target + "-wal"):
        raise StoreError(
            f"{target}: has a -wal file, so it is used as a store; choose another path"
        )
    if files.identify(target):
        # An earlier backup may be replaced, even a damaged one, but nothing else.
        with suppress(DamagedStoreError), files.named_errors(target):
            files.connect(target, writable=False).close()
    with private_replacement(target) as draft:
        with store.raw_snapshot() as source, closing(sqlite3.connect(draft)) as copy:
            with files.writing_to(path):
                source.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")  # readable without side files
        try:
            faults = audit.faults(Store(draft))
        except DamagedStoreError as error:
            raise DamagedStoreError(store.path, error.finding) from error
        if faults:
            raise StoreError(f"{store.path}: not backed up: {'; '.join(faults)}")


@contextmanager
def draft_store(store: Store, copy_of: Store | None = None) -> Iterator[Store]:
    """A store to work on, on this one's disk. It has no name, so a kill leaves nothing behind."""
    if isinstance(store, ScratchStore):
        connection = sqlite3.connect(store.path, isolation_level=None)
    else:
        make_folders(os.path.dirname(store.path))
        with private_draft(store.path) as path:
            connection = sqlite3.connect(path, isolation_level=None)
    with closing(connection):
        with files.named_errors(store.path):
            connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;")
            connection.execute("PRAGMA secure_delete = ON")
            found = _copy_rows(copy_of, connection, store.path) if copy_of else 0
            schema.migrate(connection, found)
        draft = ScratchStore(connection, name=store.path)
        draft.shared = store.shared
        yield draft


@contextmanager
def replacing(store: Store, draft: Store) -> Iterator[None]:
    """Keep other writers out for the block, then give the store the draft's contents atomically.

    The file stays the same, so its owner and mode are kept, and readers never notice.
    """
    with store.alone() as target:
        target.executescript("BEGIN IMMEDIATE; COMMIT")  # waits for the writer now at work
        yield
        with draft.alone() as source, files.writing_to(store.path):
            source.backup(target)
        files.empty_log(target)


def restore(store: Store, source: Store) -> None:
    """Give the store a backup's contents, if the backup is sound."""
    source.require()
    try:
        faults = audit.faults(source)
    except DamagedStoreError as error:
        faults = [f"the backup is damaged ({error.finding})"]
    if faults:
        raise StoreError(f"{source.path}: not restored: {'; '.join(faults)}")
    with draft_store(store, copy_of=source) as draft:
        if _is_wrecked(store):
            _replace_file(store, draft)
        else:
            with replacing(store, draft):
                pass


def compact(store: Store) -> None:
    """Give free space back."""
    with store.alone() as connection:
        connection.execute("VACUUM")
        files.empty_log(connection)


def _copy_rows(store: Store, copy: sqlite3.Connection, name: str) -> int:
    """Copy the store's rows, and return its format.

    SQLite's own backup would bring along the log, which needs a name.
    """
    with store.raw_snapshot() as source, files.writing_to(name):
        found = schema.format_of(source, store.path)
        copy.executescript("".join(schema.MIGRATIONS[:found]))
        copy.execute("BEGIN")
        for table in Database(copy, execute_plugins=False).tables:
            copy.execute(f"DELETE FROM {table.name}")
            copy.executemany(
                f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})",
                source.execute(f"SELECT * FROM main.{table.name}"),
            )
        copy.execute("COMMIT")
    return found


def _is_wrecked(store: Store) -> bool:
    """Whether the file is damaged. Another program's database, or a newer spamnb's, is an error."""
    try:
        if store.exists():
            audit.require_sound_file(store)
        return False
    except DamagedStoreError:
        return True
    except StoreError as error:
        if files.error_code(error.__cause__) == "SQLITE_NOTADB":
            return True
        raise


def _replace_file(store: Store, draft: Store) -> None:
    """Put a new file in place of one that SQLite can't write to. Those who use it will follow."""
    store.close()
    with private_draft(store.path) as path:
        with draft.alone() as source, closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = WAL")
        locks.match_access(path, os.stat(store.path))
        with locks.queue_to_write(store.path):
            # It may hold what was learnt since the backup, or may never have been a store.
            for suffix in ("", "-wal"):
                with suppress(FileNotFoundError):
                    os.unlink(store.path + DAMAGED_SUFFIX + suffix)
                with suppress(FileNotFoundError):
                    os.link(store.path + suffix, store.path + DAMAGED_SUFFIX + suffix)
            locks.remove_log(store.path)
            os.replace(path, store.path)
    with store.alone():  # brings the side files back for read-only users
        pass
