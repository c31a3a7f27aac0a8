"""The store's files: creating them privately, sharing them with readers, and taking turns."""

import fcntl
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from spamnb.errors import StoreError, describe
from spamnb.private import make_folders, private_replacement
from spamnb.store import schema

READ_TIMEOUT_SECONDS = 2
WRITE_TIMEOUT_SECONDS = 60
_WAL_FILES = ("-wal", "-shm")
_TURN_FILE, _RUN_FILE = "-lock", "-retrain"
_CAUSES = {
    "SQLITE_CORRUPT": "the store is damaged ({}); restore a backup",
    "SQLITE_NOTADB": "not a spamnb store ({})",
    "SQLITE_IOERR": "{}; is the disk full, or a file size limit set?",
    "SQLITE_CANTOPEN": "{}; check the permissions of the store and its -wal and -shm files",
}


@contextmanager
def named_errors(path: str) -> Iterator[None]:
    """Turn SQLite's failures into errors that name the store."""
    try:
        yield
    except sqlite3.Error as error:
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        raise StoreError(f"{path}: {_CAUSES.get(code, '{}').format(error)}") from error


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
        raise StoreError(f"{path}: the store is damaged (truncated to nothing); restore a backup")
    return None


def connect(path: str, *, writable: bool) -> sqlite3.Connection:
    # No mmap: a store truncated under a mapping would kill the process, and the mail with it.
    quoted = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    connection = sqlite3.connect(
        f"file://{quoted}?mode={'rw' if writable else 'ro'}",
        uri=True,
        timeout=WRITE_TIMEOUT_SECONDS if writable else READ_TIMEOUT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        version = schema.format_of(connection, path)
        connection.execute(f"PRAGMA cache_size = -{64_000 if writable else 8_000}")  # in kB
        if writable:
            _prepare_writer(connection, path, version)
        else:
            schema.present_as_current(connection, version)
    except BaseException:
        connection.close()
        raise
    return connection


def create(path: str) -> None:
    """Make an empty store, unless another process just did. It appears whole or not at all."""
    try:
        make_folders(os.path.dirname(path))
        with turn(path):
            if identify(path):
                return
            for suffix in _WAL_FILES:  # those of a deleted store must not be replayed into this one
                with suppress(FileNotFoundError):
                    os.unlink(path + suffix)
            with private_replacement(path) as draft, closing(sqlite3.connect(draft)) as connection:
                schema.migrate(connection, 0)
                connection.execute("PRAGMA journal_mode = WAL")
    except OSError as error:
        raise StoreError(f"{path}: can't create the store: {describe(error)}") from error


@contextmanager
def turn(path: str) -> Iterator[None]:
    """Queue for the right to start writing.

    SQLite's own lock has no queue, so back-to-back batches would starve everyone else.
    """
    with _lock_file(path, _TURN_FILE, os.O_RDONLY) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def sole_run(path: str) -> Iterator[bool]:
    """Whether no other process is inside this block for the store."""
    with _lock_file(path, _RUN_FILE, os.O_RDWR) as lock:
        _match_side_files(path)
        try:
            # Unlike flock, this isn't inherited by workers, which could outlive a killed run.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_alone = True
        except (BlockingIOError, PermissionError):
            is_alone = False
        yield is_alone


@contextmanager
def _lock_file(path: str, suffix: str, access: int) -> Iterator[int]:
    try:
        lock = os.open(path + suffix, access | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise StoreError(f"{path}: can't write to the store: {describe(error)}") from error
    try:
        yield lock
    finally:
        os.close(lock)


def close_writer(connection: sqlite3.Connection, path: str) -> None:
    """Empty the log but leave -wal and -shm in place: read-only users can't create them."""
    with closing(connection), suppress(sqlite3.Error, StoreError):
        if connection.in_transaction:
            connection.execute("ROLLBACK")
        with closing(connect(path, writable=False)):  # SQLite deletes them if a writer closes last
            with closing(connection):
                connection.execute("PRAGMA busy_timeout = 100")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _prepare_writer(connection: sqlite3.Connection, path: str, version: int) -> None:
    if version < len(schema.MIGRATIONS) or _journal_mode(connection) != "wal":
        with turn(path):
            connection.execute("PRAGMA journal_mode = WAL")
            schema.migrate(connection, schema.format_of(connection, path))
    connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")
    with _lock_file(path, _TURN_FILE, os.O_RDONLY):
        _match_side_files(path)


def _journal_mode(connection: sqlite3.Connection) -> str:
    return str(connection.execute("PRAGMA journal_mode").fetchone()[0])


def _match_side_files(path: str) -> None:
    """Give the side files the store's owner and mode, so that one chmod or chown is enough."""
    store = os.stat(path)
    for suffix in (*_WAL_FILES, _TURN_FILE, _RUN_FILE):
        with suppress(OSError, NotImplementedError):  # only root or their owner may
            side = os.lstat(path + suffix)
            if not stat.S_ISREG(side.st_mode) or side.st_nlink > 1:
                continue
            if side.st_mode != store.st_mode:
                os.chmod(path + suffix, stat.S_IMODE(store.st_mode), follow_symlinks=False)
            if (side.st_uid, side.st_gid) != (store.st_uid, store.st_gid):
                owner = store.st_uid if os.geteuid() == 0 else -1
                os.chown(path + suffix, owner, store.st_gid, follow_symlinks=False)
