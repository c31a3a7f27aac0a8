"""What a person has decided, and what may be presumed. docs/retraining.md has it as a table."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from spamnb.engine.labels import Label
from spamnb.features.sender import FROM_OWN_DOMAIN
from spamnb.jobs.follow.events import Event
from spamnb.sources.flags import Flags
from spamnb.store.sightings import Copy, Role
from spamnb.units import DAY_SECONDS

# Time to notice a missed spam: in mail that has been read and looks good, and in any other.
_READ_HAM_WAIT, _HAM_WAIT = 2 * DAY_SECONDS, 14 * DAY_SECONDS
_RESCUE_WAIT = 7 * DAY_SECONDS
# Only so recent mail is ever moved.
RECENT_SECONDS = 7 * DAY_SECONDS
# How long copies that have gone, and the words of mail that has no label, are kept.
MEMORY_SECONDS = 30 * DAY_SECONDS
_LET_THROUGH = ("passed", "suspect")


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
    kind, copy, origin = event
    if copy.role == Role.TRASH:
        return None
    if origin and not (kind == "flagged" and origin.is_backlog):
        is_spam = _said_by_change(event, origin)
    elif kind == "delivered" and copy.came:
        is_spam = _said_by_unseen_move(copy)
        if is_spam is None:
            is_spam = _said_at_first_sight(copy)
    else:  # it has lain there from the start, so nothing says when
        is_spam, time = _said_at_first_sight(copy), 0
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
    if any(Flags.unpacked(each.flags).is_wanted for each in copies):
        return None
    # The copy that was delivered knows its verdict. Old mail in Trash may be from anywhere.
    witnesses = [each for each in copies if each.role != Role.TRASH]
    witnesses = witnesses or [each for each in copies if each.came - each.arrived < RECENT_SECONDS]
    return Presumption(Label(True, "auto")) if any(map(is_suspect, witnesses)) else None


def is_opened_newsletter(copies: Sequence[Copy], features: Collection[str]) -> bool:
    """People read and then delete such mail as a matter of course, so that says nothing of it."""
    is_opened = any(Flags.unpacked(each.flags).read is not False for each in copies)
    return is_opened and FROM_OWN_DOMAIN.issubset(features)


def _said_by_change(event: Event, origin: Copy) -> bool | None:
    """Whether a copy's difference from its origin says spam, or None if it says nothing."""
    copy = event.copy
    flags, earlier = Flags.unpacked(copy.flags), Flags.unpacked(origin.flags)
    if event.kind != "flagged" and flags.filed_by_us not in (None, earlier.filed_by_us):
        return None
    if event.kind == "copied" and _may_be_twins(copy, origin):
        return None
    is_spam = meaning_of_move(origin.role, copy.role)
    if is_spam is None:
        is_spam = flags.since(earlier).says_spam
    if is_spam is None and flags.answered and not earlier.answered:
        return False
    return is_spam


def _said_by_unseen_move(copy: Copy) -> bool | None:
    """What it says that a new copy lies where spamnb didn't put it, or None if it may have."""
    if copy.role == Role.SPAM and copy.mark in _LET_THROUGH:
        return True
    was_filed_away = Flags.unpacked(copy.flags).filed_by_us in ("junk", "unsure")
    return False if copy.role == Role.HAM and was_filed_away else None


def _said_at_first_sight(copy: Copy) -> bool | None:
    """Whether the flags that a copy is found with say spam, or None if they say nothing."""
    flags = Flags.unpacked(copy.flags)
    was_delivered_there = (
        copy.mark == "spam" if copy.role == Role.SPAM else copy.mark in _LET_THROUGH
    )
    # A drag leaves keywords as they are, so one that is against its folder may be the older.
    if _role(copy) != copy.role and not was_delivered_there:
        return None
    # A sender can write the headers in which an mbox keeps its flags.
    is_answered = flags.answered and copy.role == Role.HAM and not flags.in_headers
    return False if flags.says_spam is None and is_answered else flags.says_spam


def _role(copy: Copy) -> Role:
    """A copy's role: that of its folder, unless its keywords say otherwise."""
    says_spam = Flags.unpacked(copy.flags).says_spam
    if copy.role == Role.HAM and says_spam:
        return Role.SPAM
    return Role.TRASH if copy.role == Role.SPAM and says_spam is False else copy.role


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
