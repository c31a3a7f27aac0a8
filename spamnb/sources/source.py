"""What every kind of mailbox offers to those who follow it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from spamnb.sources.flags import Flags
from spamnb.sources.folders import Skipped
from spamnb.sources.reader import Mail, MailFile

# A file is left for a worker to read.
Item = Mail | MailFile | Skipped


class Listing(NamedTuple):
    """What a mailbox holds now. A message keeps its key for as long as it stays there.

    `withdrawn` keys were listed before but turned out to be only part of a message.
    The `cursor` changes if mail has been delivered, even if it has gone again.
    One that `has_failed` says nothing of what the mailbox holds. `was_replaced` says whether an
    earlier key is from another mailbox that had this name.
    """

    flags: Mapping[bytes, Flags]
    cursor: bytes
    skipped: Sequence[Skipped] = ()
    withdrawn: Sequence[bytes] = ()
    has_failed: bool = False
    was_replaced: Callable[[bytes], bool] = lambda key: False


class Source(Protocol):
    @property
    def name(self) -> bytes:
        """The mailbox's name, which is the same on every run."""

    def listing(self, cursor: bytes) -> Listing:
        """List what the mailbox holds now.

        `cursor` is that of the last listing, or empty. Only the source knows what it holds.
        """

    def read(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, Item]]:
        """Read those of these messages of the latest listing that are still there."""
