"""What has happened to the copies of one message between two looks."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from spamnb.sources.flags import Flags
from spamnb.store.sightings import Copy, Role


class Event(NamedTuple):
    """Something that has happened to a copy.

    `origin` is the copy that this one was made from, or for "flagged", its earlier self.
    """

    kind: Literal["delivered", "moved", "copied", "flagged", "gone"]
    copy: Copy
    origin: Copy | None = None


def events(before: Sequence[Copy], after: Sequence[Copy]) -> Iterator[Event]:
    """What has happened to a message's copies between two looks.

    `before` also holds copies that had gone by then, since a move can take two looks.
    """
    earlier = {each.address: each for each in before if each.gone is None}
    addresses = {each.address for each in after}
    left = [each for each in earlier.values() if each.address not in addresses]
    for copy in after:
        if (same := earlier.get(copy.address)) is not None:
            if same != copy:
                yield Event("flagged", copy, same)
        elif (origin := _origin(copy, before, left)) is None:
            yield Event("delivered", copy)
        elif origin in left or origin.gone is not None:
            left = [each for each in left if each != origin]
            yield Event("moved", copy, origin)
        else:
            yield Event("copied", copy, origin)
    yield from (Event("gone", each) for each in left)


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
