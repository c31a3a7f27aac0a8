"""What a person has decided, and what may be presumed. docs/retraining.md has it as a table."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from spamnb.engine.labels import Label
from spamnb.jobs.follow.events import Event
from spamnb.sources.flags import Flags
from spamnb.store.sightings import Copy, Role

_DAY = 24 * 3600
# Time to notice a missed spam: in mail that has been read and looks good, and in any other.
_READ_HAM_WAIT, _HAM_WAIT = 2 * _DAY, 14 * _DAY
_RESCUE_WAIT = 7 * _DAY
# Only so recent mail is ever moved.
RECENT_SECONDS = 7 * _DAY
# How long copies that have gone, and the words of mail that has no label, are kept.
MEMORY_SECONDS = 30 * _DAY


class Presumption(NamedTuple):
    """A label presumed from `due` on. Without a `label`, the message is only watched until then."""

    label: Label | None
    due: float = 0


def meaning_of_move(origin: Role, target: Role) -> bool | None:
    """Whether a move between these roles says spam, or None if it says nothing."""
    if target == Role.SPAM and origin != Role.SPAM:
        return True
    if target == Role.HAM and origin in (Role.SPAM, Role.UNSURE):
        return False
    return None


def decision(event: Event, time: float) -> Label | None:
    """The label that a person gave by this event, if any. `time` is its time, as far as known."""
    copy, origin = event.copy, event.origin
    if event.kind == "gone" or copy.role == Role.TRASH:
        return None
    flags = Flags.unpacked(copy.flags)
    earlier = Flags.unpacked(origin.flags) if origin else Flags()
    if event.kind == "flagged" and origin and origin.is_backlog:
        origin, earlier, time = None, Flags(), 0
    if event.kind == "delivered" and not copy.came:
        time = 0
    if event.kind in ("moved", "copied") and flags.filed_by_us not in (None, earlier.filed_by_us):
        return None
    if origin and event.kind == "copied" and _may_be_twins(copy, origin):
        return None
    if origin and (is_spam := meaning_of_move(origin.role, copy.role)) is not None:
        return Label(is_spam, "hand", time)
    # Delivery wouldn't have put it there, so it was moved before any look saw it in the inbox.
    if not origin and time and copy.role == Role.SPAM and copy.mark in ("passed", "suspect"):
        return Label(True, "hand", time)
    is_spam = flags.since(earlier).says_spam
    # A drag leaves keywords as they are, so one that is against its folder may be the older.
    if not origin and _role(copy) != copy.role and not _was_delivered_there(copy):
        return None
    if is_spam is None and flags.answered and not earlier.answered:
        # A sender can write the headers in which an mbox keeps its flags.
        if origin or (copy.role == Role.HAM and not flags.in_headers):
            is_spam = False
    return None if is_spam is None else Label(is_spam, "hand", time)


def may_be_rescue(event: Event) -> bool:
    """Whether a delivery may really be a rescue from Junk.

    Marked spam that turns up in the inbox may have passed through Junk between two looks.
    """
    return event.kind == "delivered" and event.copy.mark == "spam" and bool(event.copy.came)


def presumption(copies: Sequence[Copy], looks_like_spam: Callable[[], bool]) -> Presumption | None:
    """What may be presumed from all of a message's copies, those that have gone included."""

    def is_suspect(copy: Copy) -> bool:
        return copy.mark == "suspect" or (copy.mark != "passed" and looks_like_spam())

    def is_own_verdict(copy: Copy) -> bool:
        if copy.role == Role.UNSURE or copy.mark == "spam":
            return True
        return copy.mark == "claimed" and looks_like_spam()

    kept = [each._replace(role=_role(each)) for each in copies if each.gone is None]
    kept = [each for each in kept if each.role != Role.TRASH]
    filed_away = [each for each in kept if each.role != Role.HAM]
    is_junked = not all(map(is_own_verdict, filed_away))
    ham = [each for each in kept if each.role == Role.HAM and not is_own_verdict(each)]
    if is_junked:  # ham wins, unless only delivery put it there
        ham = [each for each in ham if each.mark is None]
    if ham:
        due = min(each.arrived + _wait(each, is_suspect) for each in ham)
        return Presumption(Label(False, "folder"), due)
    if is_junked:
        return Presumption(Label(True, "folder"))
    if len(kept) > len(filed_away):  # marked spam that a rule filed, or that was never filed
        return Presumption(None, max(each.arrived for each in kept) + MEMORY_SECONDS)
    if filed_away:
        return Presumption(Label(True, "auto"), min(each.arrived for each in kept) + _RESCUE_WAIT)
    is_answered = any(Flags.unpacked(each.flags).answered for each in copies)
    if not is_answered and any(map(is_suspect, copies)):
        return Presumption(Label(True, "auto"))
    return None


def _role(copy: Copy) -> Role:
    """A copy's role: that of its folder, unless its keywords say otherwise."""
    says_spam = Flags.unpacked(copy.flags).says_spam
    if copy.role == Role.HAM and says_spam:
        return Role.SPAM
    return Role.TRASH if copy.role == Role.SPAM and says_spam is False else copy.role


def _was_delivered_there(copy: Copy) -> bool:
    return copy.mark in (("spam",) if copy.role == Role.SPAM else ("passed", "suspect"))


def _may_be_twins(copy: Copy, other: Copy) -> bool:
    """Whether two copies may have been filed together.

    A rule can file one delivery in two folders, which aren't always looked at together.
    """
    own, others = (Flags.unpacked(each.flags).filed_by_us for each in (copy, other))
    return other.arrived > copy.came or (others is not None and own is None)


def _wait(copy: Copy, is_suspect: Callable[[Copy], bool]) -> float:
    flags = Flags.unpacked(copy.flags)
    if flags.answered:
        return 0
    return _HAM_WAIT if flags.read is False or is_suspect(copy) else _READ_HAM_WAIT
