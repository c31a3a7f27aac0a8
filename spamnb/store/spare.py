"""A follower's spare copy of the store, to score from when an update has been cut short."""

import os
import sqlite3
import time
from contextlib import closing, suppress

from spamnb.errors import StoreError
from spamnb.private import private_replacement
from spamnb.store import files, locks, replicas
from spamnb.store.store import Store


def renew_spare(store: Store) -> float:
    """Copy the store if its model has changed, and say for how many seconds that went on."""
    spare = store.path + replicas.SPARE
    with store.snapshot() as session:
        revision = session.revision
    with suppress(StoreError), closing(Store(spare)) as held, held.reading() as session:
        if held.exists() and session.revision == revision:
            return 0
    with locks.sole_run(store.path, "spare") as is_alone:
        if not is_alone:  # another worker is at it
            return 0
        with private_replacement(spare) as draft, closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA synchronous = OFF")  # Litestream waits while the copy is made
            with store.raw_snapshot() as source, files.writing_to(spare):
                started = time.monotonic()
                source.backup(copy)
                seconds = time.monotonic() - started
            copy.execute("PRAGMA journal_mode = DELETE")  # readable without side files
            with suppress(FileNotFoundError):  # Litestream has started afresh
                locks.match_access(draft, os.stat(store.path))
    return seconds
