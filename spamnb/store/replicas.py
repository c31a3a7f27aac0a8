"""Living with Litestream, which copies a primary's store to followers."""

import os
import sqlite3
import time

from spamnb.errors import StoreError

# `litestream restore -f` keeps this beside its copy, and writes it after each update.
_POSITION_FILE = "-txid"
# The recipe keeps this copy while Litestream restores a new one.
_PREVIOUS = "-previous"
# A follower's server keeps this one, which Litestream never touches.
SPARE = "-spare"
UPDATE_SECONDS = 1
_ADVICE = "teach the primary, or give the lesson to this host's server with spamc -L"


def is_follower(path: str) -> bool:
    return is_followed(path) or is_followed(path + _PREVIOUS)


def last_sound_copy(path: str) -> str | None:
    """The newest copy that Litestream isn't writing to."""
    copies = [path + SPARE] if os.path.exists(path + SPARE) else []
    if is_followed(previous := path + _PREVIOUS) and is_whole(previous):
        copies.append(previous)
    return max(copies, key=os.path.getmtime, default=None)


def is_followed(copy: str) -> bool:
    return os.path.exists(copy + _POSITION_FILE) and os.path.exists(copy)


def is_whole(copy: str) -> bool:
    """Whether the copy's last update was finished."""
    return os.stat(copy).st_mtime <= os.stat(copy + _POSITION_FILE).st_mtime


def is_overdue(copy: str) -> bool:
    try:
        return time.time() - os.stat(copy).st_mtime > UPDATE_SECONDS
    except FileNotFoundError:  # Litestream has started afresh
        return False


def is_replicated(connection: sqlite3.Connection) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE name = '_litestream_seq'"
    return bool(connection.execute(query).fetchone())


def refuse_follower(path: str) -> None:
    if is_follower(path):
        raise StoreError(f"{path}: is a follower's copy, which can't learn; {_ADVICE}")


def beat(connection: sqlite3.Connection) -> None:
    connection.execute("UPDATE heartbeat SET time = ?", (time.time(),))


def seconds_behind(connection: sqlite3.Connection, path: str) -> float | None:
    """On a follower, the age of the primary's latest sign of life."""
    if not is_follower(path):
        return None
    query = "SELECT max(time, coalesce(trained_at, 0)) FROM heartbeat, totals"
    return max(0.0, time.time() - float(connection.execute(query).fetchone()[0]))
