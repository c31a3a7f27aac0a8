"""What `retrain` does with a message that it finds in a folder.

It acts when a message appears in a folder, not because it lies there. So an old copy can't undo a
correction, and a message in both folders doesn't flip on each run.
"""

import math
import time
from typing import Literal

from spamnb.store.session import Session
from spamnb.store.sightings import Sighting
from spamnb.training.changes import Whence
from spamnb.training.sources import Prepared

HAM_WAIT_SECONDS = 2 * 24 * 3600
# File times come from a coarser clock than time.time().
_CLOCK_SLACK_SECONDS = 0.01
Action = Literal["learn", "leave", "wait", "contest"]


class Policy:
    def __init__(self, everything: bool) -> None:
        self._everything = everything
        self._now = time.time()
        self._new_in_ham: set[bytes] = set()

    def decide(
        self, session: Session, item: Prepared, whence: Whence, seen: list[tuple[bool, Sighting]]
    ) -> Action:
        """`seen` holds the earlier sightings of the message, each with its place's label."""
        is_spam = whence.is_spam
        here = [sighting for label, sighting in seen if label == is_spam]
        is_elsewhere = len(here) < len(seen)
        has_appeared = not here or (whence.is_appended and is_elsewhere)
        if any(sighting.contested for sighting in here):
            if is_elsewhere:
                return "contest"
            has_appeared = True
        if has_appeared and not is_spam:
            self._new_in_ham.add(item.digest)
        elif has_appeared and is_elsewhere and item.digest in self._new_in_ham:
            return "contest"

        entry = session.ledger.get(item.digest)
        if entry and entry.is_spam == is_spam:
            return "leave"
        decided = entry.decided if entry else session.ledger.dismissed_at(item.digest)
        if decided is None:
            was_moved = has_appeared and is_elsewhere
            return "learn" if was_moved or self.due(item, is_spam) <= self._now else "wait"
        if entry and entry.origin == "auto":
            return "learn"
        # Without a sighting to prove a move, a correction or a dismissal stands.
        is_open_to_change = is_elsewhere or (entry is not None and entry.origin == "folder")
        is_newer = item.mail.changed + _CLOCK_SLACK_SECONDS >= decided
        return "learn" if has_appeared and is_open_to_change and is_newer else "leave"

    def due(self, item: Prepared, is_spam: bool) -> float:
        """From when the folder can be trusted to hold the person's verdict, not the filter's."""
        read = item.mail.flags.read
        # A message that lies against the filter's own mark was put there by a person.
        if self._everything or item.marked_spam != is_spam:
            return 0
        if is_spam:
            return 0 if read else math.inf
        return math.inf if read is False else item.mail.arrived + HAM_WAIT_SECONDS
