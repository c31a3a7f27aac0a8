"""A server's part in replication: the primary's sign of life, and a follower's spare copy."""

import asyncio
import time
from contextlib import closing
from functools import partial

from spamnb import log
from spamnb.errors import SpamnbError, describe
from spamnb.servers.serving import Lane
from spamnb.store import replicas
from spamnb.store.spare import renew_spare
from spamnb.store.store import Store, open_store

_BEAT_SECONDS = 4
# Copying a large store may take no more than this share of the time.
_BUSY_SHARE = 0.02


async def keep_up(path: str, lane: Lane) -> None:
    with closing(open_store(path)) as store:
        told = None
        while True:
            started, problem = time.monotonic(), None
            is_follower = replicas.is_follower(store.path)
            try:
                await lane.run(partial(renew_spare if is_follower else _beat, store))
            except (SpamnbError, OSError) as error:
                problem = describe(error)
            if is_follower and problem and problem != told:  # elsewhere, requests report it
                log.to_stderr(f"no spare copy made: {(told := problem)}")
            busy = time.monotonic() - started if is_follower else 0
            await asyncio.sleep(max(_BEAT_SECONDS, busy / _BUSY_SHARE))


def freshness(path: str) -> tuple[float | None, float | None]:
    """When the store was last trained, and on a follower, how many seconds it is behind."""
    with closing(open_store(path)) as store, store.reading() as session:
        return session.trained_at, replicas.seconds_behind(session.connection, store.path)


def _beat(store: Store) -> None:
    with store.reading() as session:
        is_primary = replicas.is_replicated(session.connection)
    if is_primary:
        with store.raw_writing() as connection:
            replicas.beat(connection)
