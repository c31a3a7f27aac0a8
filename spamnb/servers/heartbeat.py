"""The primary's sign of life, from which followers tell how far behind they are."""

import asyncio
from contextlib import closing, suppress
from functools import partial

from spamnb.errors import SpamnbError
from spamnb.servers.serving import Lane
from spamnb.store import replicas
from spamnb.store.store import Store, open_store

_BEAT_SECONDS = 4


async def keep_beating(path: str, lane: Lane) -> None:
    with closing(open_store(path)) as store:
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            with suppress(SpamnbError):  # requests report what is wrong with the store
                await lane.run(partial(_beat, store))


def freshness(path: str) -> tuple[float | None, float | None]:
    """When the store was last trained, and on a follower, how many seconds it is behind."""
    with closing(open_store(path)) as store, store.reading() as session:
        return session.trained_at, replicas.seconds_behind(session.connection, store.path)


def _beat(store: Store) -> None:
    with store.reading() as session:
        is_primary = replicas.is_replicated(session.connection)
    if is_primary and not replicas.is_follower(store.path):
        with store.raw_writing() as connection:
            replicas.beat(connection)
