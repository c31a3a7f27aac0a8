"""A server's part in replication: the primary's sign of life, and a follower's spare copy."""

import asyncio
from contextlib import closing, suppress
from functools import partial

from spamnb import log
from spamnb.errors import SpamnbError, describe
from spamnb.servers.serving import Lane
from spamnb.store import replicas
from spamnb.store.spare import renew_spare
from spamnb.store.store import open_store

_BEAT_SECONDS = 4
# Copying a large store may take no more than this share of the time.
_BUSY_SHARE = 0.02


async def keep_up(path: str, lane: Lane) -> None:
    with closing(open_store(path)) as store:
        told = None
        await asyncio.sleep(0 if replicas.is_follower(store.path) else _BEAT_SECONDS)
        while True:
            busy = 0.0
            if replicas.is_follower(store.path):
                try:
                    busy = await lane.run(partial(renew_spare, store))
                except (SpamnbError, OSError) as error:
                    if describe(error) != told:
                        told = describe(error)
                        log.to_stderr(f"no spare copy made: {told}")
            else:
                with suppress(SpamnbError):  # requests report what is wrong with the store
                    await lane.run(store.beat)
            await asyncio.sleep(max(_BEAT_SECONDS, busy / _BUSY_SHARE))
