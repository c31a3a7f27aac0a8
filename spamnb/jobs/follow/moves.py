"""Telling a copy that a person brought to a mailbox from one that was delivered or came back."""

import math
from collections import Counter
from typing import NamedTuple

from spamnb.mail.verdicts import Mark
from spamnb.sources.flags import Flags
from spamnb.store.ledger import Entry
from spamnb.store.sightings import Sighting

# How much more a sure sign of what delivery does counts than one that a person's habits can mimic.
_SURE = 10
# Sources take their times from a coarser clock than time.time().
_CLOCK_SLACK_SECONDS = 0.01


class Appearance(NamedTuple):
    """A copy, beside every other sighting of its message, those that have gone included."""

    copy: Sighting
    others: list[Sighting]
    flags: Flags
    placed: float | None
    mark: Mark | None
    in_new_place: bool

    @property
    def alike(self) -> list[Sighting]:
        """The same delivery under the same label."""
        own = (self.copy.is_spam, self.copy.trace)
        return [each for each in self.others if (each.is_spam, each.trace) == own]

    @property
    def opposed(self) -> list[Sighting]:
        return [each for each in self.others if each.is_spam != self.copy.is_spam]

    @property
    def rivals(self) -> list[Sighting]:
        """Copies under the other label. An unread repeat rivals only the filter's own verdict."""
        return [
            each
            for each in self.opposed
            if (each.gone is None or each.is_away)
            and (
                self.mark == "spam"
                or Flags.unpacked(each.flags).read is not False
                or not _is_repeat(self.copy, each)
            )
        ]

    @property
    def moved_from(self) -> list[Sighting]:
        """The copies under the other label that left as this one came."""
        left = [each for each in self._origins() if each.gone == self.copy.came]
        if any(each.key == self.copy.key for each in left):
            return left
        is_rename = any(each.gone == self.copy.came for each in self.alike)
        return [] if is_rename else left

    @property
    def is_copied(self) -> bool:
        """From the other label. An old copy that comes back, or comes into view, is not."""
        is_old = self.in_new_place or any(map(self._continues, self.alike))
        return bool(self._origins()) and not is_old

    def accounted_for(self, was_brought: bool) -> list[Sighting]:
        """The copies that have gone only to become this one."""
        gone = [*filter(self._continues, self.alike), *(self.moved_from if was_brought else [])]
        # One whose whole mailbox went may still come back.
        return [
            each
            for each in gone
            if each[:2] != self.copy[:2]
            and (not each.is_away or each.key == self.copy.key or each.place == self.copy.place)
        ]

    @property
    def is_first(self) -> bool:
        """Whether this delivery has been seen nowhere else."""
        earlier = [
            each for each in self.alike if each.gone is not None or not _is_repeat(self.copy, each)
        ]
        return not earlier and not self._origins()

    def was_brought(
        self, before: Sighting | None, entry: Entry | None, decided: float, signs: Counter[str]
    ) -> bool:
        """Whether a person put it here, and later than the command that `decided` on the message.

        `before` is its record from an earlier run, and `signs` the sum of recent filing signs.
        """
        if before and before.is_contested:  # a move whose two halves different runs saw
            is_firm = entry.origin == "hand" if entry else bool(decided)
            return not (self.rivals or is_firm or self.mark == "spam")
        if before and not (before.due and Flags.unpacked(before.flags).is_new):
            return False  # only a copy that no mail program had seen is judged a second time
        copy = self.copy
        is_later = decided <= copy.came
        since = decided or copy.came or math.inf
        seems_later = self.placed is not None and self.placed + _CLOCK_SLACK_SECONDS >= since
        if self.moved_from:
            return is_later or seems_later
        if is_later and not (self.in_new_place and entry) and self.is_rescue(signs):
            return True
        if before:
            return False
        if self.is_copied:
            return is_later
        if self.alike or (copy.is_spam and self.rivals):
            return False
        if entry and entry.origin == "folder" and entry.arrived == copy.arrived and seems_later:
            return True  # the very file that `train` read under the other label
        return bool(copy.is_spam) and self.mark == "passed" and is_later and not self.in_new_place

    def filing_sign(self) -> str | None:
        """What this copy shows of where delivery puts the mail that it marks as spam."""
        if self.mark != "spam":
            return None
        if not self.is_first:
            return "junked by hand" if self.copy.is_spam and self._origins() else None
        if not self.copy.is_spam:
            return "new in ham" if self.flags.is_new else "in ham"
        if self.flags.is_new:
            return "new in spam"
        return None if self.flags.read else "unread in spam"

    def is_rescue(self, signs: Counter[str]) -> bool:
        """Whether delivery must have filed this as spam, and a person taken it out unseen."""
        if self.copy.is_spam or self.mark != "spam" or not self.is_first:
            return False
        if signs["new in ham lately"] > 1:  # delivery has stopped filing
            return False
        # People drag unread spam to Junk too, so that says little, and nothing of new mail.
        files = signs["new in spam"] + (not self.flags.is_new) * signs["unread in spam"] / _SURE
        return files >= max(
            1, signs["in ham"] + signs["new in ham"] + _SURE * signs["junked by hand"]
        )

    def _continues(self, other: Sighting) -> bool:
        """Whether this copy is the other one, renamed or back again."""
        if other.gone is None or other.gone == self.copy.came:
            return other.gone is not None
        return other.place == self.copy.place and (other.is_away or other.key == self.copy.key)

    def _origins(self) -> list[Sighting]:
        earlier = [o for o in self.opposed if o.came < self.copy.came or o.gone is not None]
        if self.copy.is_spam and self.mark != "spam":  # delivery didn't put it there
            return earlier
        return [each for each in earlier if self._is_same_delivery(each)]

    def _is_same_delivery(self, other: Sighting) -> bool:
        if not _is_repeat(self.copy, other):
            return True
        if other.trace != self.copy.trace:
            return False
        # Some programs give what they move a new arrival time. Then more must speak for it.
        if other.gone == self.copy.came:
            return not self.flags.is_new
        return bool(other.trace) and self.flags.read is not False


def _is_repeat(one: Sighting, other: Sighting) -> bool:
    return one.trace != other.trace or one.arrived != other.arrived
