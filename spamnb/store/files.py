"""The store's file: creating it privately, connecting to it, and naming what goes wrong."""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from spamnb.errors import DamagedStoreError, StoreError, describe
from spamnb.private import make_folders, private_replacement, sweep_drafts
from spamnb.store import locks, replicas, schema

_READ_TIMEOUT_SECONDS = 2
_WRITE_TIMEOUT_SECONDS = 60
_FAILED_WRITES = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC")
_CAUSES = {
    "SQLITE_NOTADB": (
        "not a spamnb store ({}); `spamnb restore` replaces a damaged one, "
        "and `spamnb import` reads an export"
    ),
    "SQLITE_IOERR": "{}; is the disk full, or a file size limit set?",
    "SQLITE_CANTOPEN": "{}; check the permissions of the store and its -wal and -shm files",
}


@contextmanager
def named_errors(path: str) -> Iterator[None]:
    """Turn SQLite's failures into errors that name the store."""
    try:
        yield
    except sqlite3.Error as error:
        raise _named(error, path) from error


@contextmanager
def writing_to(path: str) -> Iterator[None]:
    """Blame a failure to write on the target, not the store, while copying out of a store."""
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") not in _FAILED_WRITES:
            raise
        raise _named(error, path) from error


def _named(error: sqlite3.Error, path: str) -> StoreError:
    if (code := error_code(error)) == "SQLITE_CORRUPT":
        return DamagedStoreError(path, str(error))
    return StoreError(f"{path}: {_CAUSES.get(code, '{}').format(error)}")


def error_code(error: BaseException | None) -> str:
    """SQLite's primary code, such as SQLITE_IOERR for SQLITE_IOERR_WRITE."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def identify(path: str) -> tuple[int, int] | None:
    """The file's identity, or None if no store has been made there yet."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StoreError(describe(error)) from error
    if not stat.S_ISREG(status.st_mode):
        raise StoreError(f"{path}: not a spamnb store (not a regular file)")
    if status.st_size:
        return status.st_dev, status.st_ino
    # An empty file is a place kept for a store, as by mktemp, unless a store has been there.
    if os.path.exists(path + "-shm"):
        raise DamagedStoreError(path, "truncated to nothing")
    return None


def version(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_mtime_ns, status.st_size


def is_log_empty(path: str) -> bool:
    try:
        return not os.path.getsize(path + "-wal")
    except FileNotFoundError:
        return True


def uri(path: str, *, writable: bool, immutable: bool) -> str:
    quoted = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return f"file://{quoted}?mode={'rw' if writable else 'ro'}&immutable={immutable:d}"


def connect(path: str, *, writable: bool, immutable: bool = False) -> sqlite3.Connection:
    # No mmap: a store truncated under a mapping would kill the process, and the mail with it.
    connection = sqlite3.connect(
        uri(path, writable=writable, immutable=immutable),
        uri=True,
        timeout=_WRITE_TIMEOUT_SECONDS if writable else _READ_TIMEOUT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        found = schema.format_of(connection, path)
        if writable:
            _prepare_writer(connection, path, found)
        else:
            schema.present_as_current(connection, found)
    except BaseException:
        connection.close()
        raise
    return connection


def connect_reader(path: str) -> tuple[sqlite3.Connection, tuple[int, int] | None]:
    """A connection, and the file's `version` if it is read without locks and so mustn't change.

    Other programs delete the side files as they close, and a read-only user can't make them again.
    Where the log is empty the file itself holds everything.
    """
    try:
        return connect(path, writable=False), None
    except sqlite3.OperationalError as error:
        before = version(path)
        if error_code(error) not in ("SQLITE_CANTOPEN", "SQLITE_READONLY"):
            raise
        if not is_log_empty(path):  # a writer has just come, and brought them
            return connect(path, writable=False), None
        return connect(path, writable=False, immutable=True), before


def create(path: str) -> None:
    """Make an empty store, unless another process just did. It appears whole or not at all."""
    try:
        make_folders(os.path.dirname(path))
        with locks.queue_to_write(path):
            if identify(path):
                return
            locks.remove_log(path)
            with private_replacement(path) as draft, closing(sqlite3.connect(draft)) as connection:
                schema.migrate(connection, 0)
                connection.execute("PRAGMA journal_mode = WAL")
    except OSError as error:
        raise StoreError(f"{path}: can't create the store: {describe(error)}") from error


def empty_log(connection: sqlite3.Connection, seconds: float = _READ_TIMEOUT_SECONDS) -> bool:
    """Empty the log, and say whether that worked.

    Until it has, both the log and the file may hold what was erased.
    """
    if replicas.is_replicated(connection):  # Litestream empties the log, once it has read it
        return True
    connection.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
    try:
        return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        connection.execute(f"PRAGMA busy_timeout = {_WRITE_TIMEOUT_SECONDS * 1000}")


def close_writer(connection: sqlite3.Connection, path: str) -> None:
    """Empty the log but leave -wal and -shm in place: read-only users can't create them."""
    with closing(connection), suppress(sqlite3.Error, StoreError):
        if connection.in_transaction:
            connection.execute("ROLLBACK")
        with closing(connect(path, writable=False)):  # SQLite deletes them if a writer closes last
            with closing(connection):
                empty_log(connection, seconds=0.1)


def _prepare_writer(connection: sqlite3.Connection, path: str, found: int) -> None:
    connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
    if replicas.is_replicated(connection):  # a lesson acknowledged to a follower must last
        connection.execute("PRAGMA synchronous = FULL")
    if found < schema.FORMAT or connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        with locks.queue_to_write(path):
            connection.execute("PRAGMA journal_mode = WAL")
            schema.migrate(connection, schema.format_of(connection, path))
        sweep_drafts(path)
    locks.match_side_files(path)
