"""Which mail in an inbox is newly delivered, and so may be moved."""

import time

from spamnb.jobs.follow.policy import RECENT_SECONDS
from spamnb.sources.flags import Flags
from spamnb.sources.imap.mailbox import is_key, split_key
from spamnb.store.sightings import Copy, Sightings

# Mail that is dated before the last look, yet wasn't there, has been moved in by a person. But
# clocks differ, and a delivery can be slow, so a small gap counts only if later mail came first.
_PLAIN_GAP_SECONDS, _SMALL_GAP_SECONDS = 12 * 3600, 120


def split_unjudged(sightings: Sightings, place: int) -> tuple[list[Copy], list[Copy]]:
    """Split the copies that have had no verdict into those that are to get one, and the rest."""
    new: list[Copy] = []
    left: list[Copy] = []
    in_order: dict[bytes, bool] = {}
    for copy in sightings.unjudged(place):
        gap = copy.came - copy.arrived
        if _SMALL_GAP_SECONDS < gap <= _PLAIN_GAP_SECONDS and not in_order:
            in_order = _in_order(sightings.arrivals(place))
        was_moved_in = gap > _PLAIN_GAP_SECONDS or (
            gap > _SMALL_GAP_SECONDS and not in_order[copy.key]
        )
        is_recent = copy.arrived >= time.time() - RECENT_SECONDS
        is_new = is_recent and not was_moved_in and not Flags.unpacked(copy.flags).is_wanted
        (new if is_new else left).append(copy)
    return new, left


def _in_order(arrivals: dict[bytes, float]) -> dict[bytes, bool]:
    """For each key, whether nothing with a lower UID arrived later."""
    latest, found = 0.0, {}
    for key in sorted(filter(is_key, arrivals), key=split_key):
        found[key] = arrivals[key] >= latest
        latest = max(latest, arrivals[key])
    return found
