"""One look at a mailbox, beside the one before."""

from collections.abc import Iterator
from typing import NamedTuple

from spamnb.jobs.labelled import Prepared
from spamnb.sources.source import Listing, Source
from spamnb.store.sightings import Copy, Place, Role

# Files take their times from a coarser clock than time.time().
CLOCK_SLACK_SECONDS = 0.01


class Followed(NamedTuple):
    """A mailbox in its role. Mail delivered to one that `is_filtered` has yet to get a verdict."""

    role: Role
    source: Source
    is_inbox: bool = False
    is_filtered: bool = False


class Look(NamedTuple):
    """One look at a mailbox. `saved` has the keys of the last look, with their flags."""

    mailbox: Followed
    place: Place
    time: float
    listing: Listing
    saved: dict[bytes, int | None]

    def changed(self) -> Iterator[bytes]:
        """The keys that are new, or have other flags."""
        for key, flags in self.listing.flags.items():
            saved = self.saved.get(key)
            # Where the listing says nothing, the flags were read from the message.
            if saved is None or (saved != flags.packed() and flags.read is not None):
                yield key

    def copy_at(self, key: bytes, saved: Copy | None = None, read: Prepared | None = None) -> Copy:
        """The copy at this key, by the listing, its `saved` sighting, and its message if `read`."""
        flags, came = self.listing.flags[key], self.place.last_look
        if read and flags.read is None:
            flags = read.mail.flags
        if saved and saved.digest:
            return saved._replace(
                flags=flags.packed(),
                came=saved.came if saved.gone is None else came,
                gone=None,
                mark=saved.mark or (read.mark if read else None),
                is_backlog=False,
            )
        came = 0 if saved and saved.is_backlog else came
        copy = Copy(self.place.id, key, self.mailbox.role, flags=flags.packed(), came=came)
        if not read:
            return copy
        mark = "spam" if read.mail.flags.filed_by_us == "junk" else read.mark
        return copy._replace(
            digest=read.digest, trace=read.trace, arrived=read.mail.arrived, mark=mark
        )

    def time_of_change(self, placed: float | None) -> float:
        """When a change came: between the two looks, and no later than a file was `placed`."""
        if placed is None or not self.place.last_look:
            return self.place.last_look
        return min(max(placed + CLOCK_SLACK_SECONDS, self.place.last_look), self.time)
