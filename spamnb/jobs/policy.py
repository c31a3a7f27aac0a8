"""What to do with a copy of a message in a mailbox. Only a decision becomes a label."""

from typing import Literal, NamedTuple

from spamnb.model.counts import Totals

# Time to notice a missed spam before the inbox counts as a verdict on it.
HAM_WAIT_SECONDS = 2 * 24 * 3600
_SURE_HAM = -6.0
_PLENTY_OF_HAM = 300
# To "correct" is to learn with the standing of a label given by hand. A copy that is to "ripen"
# waits for its age, one to "wait" for its flags to change, and one to "yield" for the ham copy.
Action = Literal["learn", "correct", "leave", "ripen", "wait", "yield"]


class Case(NamedTuple):
    """`label` is the one that a person has given the message, if any."""

    in_spam: bool
    label: bool | None = None
    is_forgotten: bool = False
    # A person put it here, and later than any command that named it.
    was_brought: bool = False
    # Another copy lies under the other label.
    has_rival: bool = False
    was_filtered: bool = False
    was_called_spam: bool = False
    looks_like_spam: bool = False
    is_blocked: bool = False
    is_new: bool = False
    is_unread: bool = False
    is_answered: bool = False
    is_young: bool = False


def decide(case: Case) -> Action:
    """The first row that fits holds."""
    if case.label == case.in_spam:
        return "leave"
    if case.was_brought:
        return "correct"
    is_decided = case.label is not None or case.is_forgotten
    rows: list[tuple[bool, Action]]
    if case.in_spam:
        rows = [
            (case.has_rival, "yield"),  # ham wins
            (is_decided or case.is_blocked, "leave"),
            (case.is_unread and (case.was_called_spam or case.looks_like_spam), "wait"),
        ]
    else:
        rows = [
            (is_decided and case.is_new, "wait"),  # it may yet prove to have been rescued
            (is_decided, "leave"),
            (case.is_answered, "learn"),
            (case.has_rival and case.was_filtered, "leave"),  # the spam copy may be the person's
            (case.was_called_spam or case.is_unread, "wait"),
            (case.is_young, "ripen"),
            (case.looks_like_spam, "wait"),
        ]
    return next((action for fits, action in rows if fits), "learn")


def suspect_from(totals: Totals) -> float:
    """The log-odds above which lying in the inbox doesn't make a message ham.

    People leave missed spam there. The better the filter knows their ham, the less it needs that
    doubtful mail, and while it knows little, it must take whatever it has no grounds to suspect.
    """
    return _SURE_HAM * totals.ham / (totals.ham + totals.spam + _PLENTY_OF_HAM)
