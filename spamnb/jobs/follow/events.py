"""What has happened to a copy of a message between two looks."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from spamnb.sources.flags import Flags
from spamnb.store.sightings import Copy, Role


class Event(NamedTuple):
    """`origin` is the copy that this one was made from, or for "flagged", its earlier self."""

    kind: Literal["delivered", "moved", "copied", "flagged"]
    copy: Copy
    origin: Copy | None = None


def event_of(copy: Copy, before: Sequence[Copy], left: Sequence[Copy]) -> Event:
    """How a copy came to be as it is, given its message's copies `before` and those that `left`.

    `before` also holds copies that had already gone, since a move can take two looks.
    """
    for earlier in before:
        if earlier.address == copy.address and earlier.gone is None:
            return Event("flagged", copy, earlier)
    origin = _origin(copy, before, left)
    if origin is None:
        return Event("delivered", copy)
    if origin in left or origin.gone is not None:
        return Event("moved", copy, origin)
    return Event("copied", copy, origin)


def _origin(copy: Copy, before: Sequence[Copy], left: Sequence[Copy]) -> Copy | None:
    """The copy that this one was made from, if any.

    Trash is passed over both ways, so that a move through it counts from where it began.
    """
    if copy.role == Role.TRASH:
        return None
    candidates = [
        each
        for each in before
        if each.role != Role.TRASH and _is_same_delivery(copy, each, each in left)
    ]
    just_left = [each for each in candidates if each in left]
    if just_left:  # a Maildir file keeps its name, and a sync tool may rename one in place
        return max(just_left, key=lambda each: (each.key == copy.key, each.role == copy.role))
    if not copy.came:  # it lay there when the folder was first followed
        return None
    # A folder that has been away is back, or else a copy across roles is the one worth making.
    return max(
        candidates,
        key=lambda each: (each.address == copy.address, each.role != copy.role, each.gone is None),
        default=None,
    )


def _is_same_delivery(copy: Copy, other: Copy, has_just_left: bool) -> bool:
    """Whether two copies are of one delivery.

    A second delivery has other Received lines, or where there are none, another time.
    """
    if copy.trace != other.trace:
        return False
    # Some programs give what they move a new time. Then two other things must speak for it.
    signs = (has_just_left, copy.trace != 0, Flags.unpacked(copy.flags).read is not False)
    return copy.arrived == other.arrived or sum(signs) >= 2
