"""A server's filters, and where their work runs, so that its memory stays bounded."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from io import BytesIO
from typing import TypeVar

from spamnb import limits
from spamnb.engine.inputs import Parsed
from spamnb.filter import Filter
from spamnb.servers import replication
from spamnb.servers.serving import Lane

Value = TypeVar("Value")

# The name under which a client asks for the shared store. No login or address is like it.
SHARED = "@shared"
# A larger message is read into memory only when no other such is there.
LARGE_BYTES = 1 << 20
_KEPT_BYTES = 16 << 10
_OPEN_USERS = 8


class Filters:
    def __init__(self, shared: Filter, per_user: bool) -> None:
        self.shared, self.per_user = shared, per_user
        self._personal = lru_cache(_OPEN_USERS)(shared.for_user)
        # Learning may wait for a writer, so it must not take a turn from scoring.
        self._large, self._lessons = Lane(), Lane()

    def for_user(self, user: str) -> Filter:
        """A user's filter. One that is no longer kept closes when its last request is done."""
        return self._personal(user) if self.per_user and user != SHARED else self.shared

    async def run(
        self, work: Callable[[], Value], size: int, *, writes: bool = False, is_slow: bool = False
    ) -> Value:
        """Do work that reads a message of up to `size` bytes into memory."""
        if size > LARGE_BYTES or is_slow:
            return await self._large.run(work)
        return await self._lessons.run(work) if writes else work()

    async def keep_up(self) -> None:
        await replication.keep_up(self.shared.settings.store, self._lessons)


def gathered(pieces: Iterable[bytes]) -> Parsed:
    """As much of a message as is scored, without holding two copies."""
    data = BytesIO()
    for piece in pieces:
        data.write(piece[: limits.MESSAGE_BYTES - data.tell()])
        if data.tell() == limits.MESSAGE_BYTES:
            break
    return Parsed(data.getvalue())


def kept(mail: Parsed, may_wait: bool) -> Parsed:
    """What is kept of a message, to record after the reply.

    If the reply `may_wait` for the client, a large one is let go.
    """
    return mail.lightened() if len(mail.data) > (_KEPT_BYTES if may_wait else LARGE_BYTES) else mail
