"""What `retrain` does with a message that it finds in a folder.

It acts when a message appears in a folder, not because it lies there. So an old copy can't undo a
correction, and a message in both folders doesn't flip on each run.
"""

import math
from typing import Literal

from spamnb.jobs.changes import Changes, Whence
from spamnb.jobs.labelled import Prepared
from spamnb.store.session import Session
from spamnb.store.sightings import Sighting

HAM_WAIT_SECONDS = 2 * 24 * 3600
# File times come from a coarser clock than time.time().
_CLOCK_SLACK_SECONDS = 0.01
Action = Literal["learn", "leave", "wait", "contest"]


class Policy:
    def __init__(self, changes: Changes, everything: bool) -> None:
        self._changes, self._everything = changes, everything
        self._new_in_ham: set[bytes] = set()

    def decide(
        self, session: Session, item: Prepared, whence: Whence, seen: list[tuple[bool, Sighting]]
    ) -> Action:
        """`seen` holds the earlier sightings of the message, each with its place's label."""
        is_spam = whence.is_spam
        alike = [sighting for label, sighting in seen if label == is_spam]
        opposed = [sighting for label, sighting in seen if label != is_spam]
        # A rename, or a move between folders of one label, says nothing new.
        was_here = any(each.place == whence.place or self._has_gone(each) for each in alike)
        has_appeared = not was_here or (whence.is_appended and bool(opposed))
        if any(sighting.contested for sighting in alike):
            if opposed:
                return "contest"
            has_appeared = True
        if has_appeared and not is_spam:
            self._new_in_ham.add(item.digest)
        elif has_appeared and opposed and item.digest in self._new_in_ham:
            return "contest"

        entry = session.ledger.get(item.digest)
        if entry and entry.is_spam == is_spam:
            return "leave"
        decided = entry.decided if entry else session.ledger.dismissed_at(item.digest)
        if decided is None:
            is_ripe = self.due(item, is_spam) <= self._changes.started
            return "learn" if is_ripe or (has_appeared and opposed) else "wait"
        if entry and entry.origin == "auto":
            return "learn"
        # A correction or a dismissal yields only to a move that is known to have come after it.
        is_firm = entry is None or entry.origin == "hand"
        if not has_appeared or (is_firm and not opposed):
            return "leave"
        if decided <= self._changes.last_run:
            return "learn"
        # A move sets a file's ctime. An mbox's says nothing about any one message.
        is_newer = item.mail.offset is None and item.mail.changed + _CLOCK_SLACK_SECONDS >= decided
        return (
            "learn" if is_newer and (not is_firm or any(map(self._has_gone, opposed))) else "leave"
        )

    def _has_gone(self, sighting: Sighting) -> bool:
        return (sighting.place, sighting.key) in self._changes.vanished

    def due(self, item: Prepared, is_spam: bool) -> float:
        """From when the folder can be trusted to hold the person's verdict, not the filter's."""
        read = item.mail.flags.read
        # A message that lies against the filter's own mark was put there by a person.
        if self._everything or item.marked_spam != is_spam:
            return 0
        if is_spam:
            return 0 if read else math.inf
        return math.inf if read is False else item.mail.arrived + HAM_WAIT_SECONDS
