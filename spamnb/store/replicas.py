"""Living with Litestream, which copies a primary's store to followers."""

import os
import sqlite3
import time

from spamnb.errors import StoreError

# `litestream restore -f` keeps this beside its copy, and writes it after each update.
_POSITION_FILE = "-txid"
# The recipe keeps this copy while Litestream restores a new one.
_PREVIOUS = "-previous"
_UPDATE_SECONDS = 1


def is_follower(path: str) -> bool:
    return current_copy(path) is not None


def current_copy(path: str) -> str | None:
    """The file that a follower scores from."""
    copies = (path, path + _PREVIOUS)
    return next(
        (c for c in copies if os.path.exists(c + _POSITION_FILE) and os.path.exists(c)), None
    )


def is_replicated(connection: sqlite3.Connection) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE name = '_litestream_seq'"
    return bool(connection.execute(query).fetchone())


def refuse_follower(path: str) -> None:
    if is_follower(path):
        raise StoreError(f"{path}: is a follower's copy, which can't learn; teach the primary")


def is_whole(path: str) -> bool:
    """Whether the last update was finished. It raises once that is overdue."""
    changed = os.stat(path).st_mtime
    if changed <= os.stat(path + _POSITION_FILE).st_mtime:
        return True
    if time.time() - changed > _UPDATE_SECONDS:
        raise StoreError(f"{path}: an update was cut short; start Litestream again")
    return False


def beat(connection: sqlite3.Connection) -> None:
    connection.execute("UPDATE heartbeat SET time = ?", (time.time(),))


def seconds_behind(connection: sqlite3.Connection, path: str) -> float | None:
    """On a follower, the age of the primary's latest sign of life."""
    if not is_follower(path):
        return None
    query = "SELECT max(time, coalesce(trained_at, 0)) FROM heartbeat, totals"
    return max(0.0, time.time() - float(connection.execute(query).fetchone()[0]))
