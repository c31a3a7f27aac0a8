"""What is wrong with how a store has been trained, and what to do about it."""

from enum import Enum

from spamnb.store.views import View

_FEW = 100
_OWN_HAM = 5
# An address that this share of the spam was sent to is taken for the person's own.
_OWN_SHARE = 0.2


class Habit(Enum):
    """How a person teaches spamnb, and so how to tell them to teach it spam, and ham."""

    IMAP = (
        "Drag spam to Junk instead of deleting it.",
        "Keep good mail instead of deleting it, and drag it out of Junk.",
    )
    RETRAIN = (
        "Move spam to your spam folder instead of deleting it.",
        "Keep good mail in your ham folders, and move it out of your spam folder.",
    )
    TRAIN = (
        "Teach spam with `spamnb train --spam`.",
        "Teach good mail with `spamnb train --ham`, and whom you write to with `--sent`.",
    )

    def to_teach(self, label: str) -> str:
        for_spam, for_ham = self.value
        return for_spam if label == "spam" else for_ham


def too_little(view: View, habit: Habit) -> list[str]:
    sizes = {"spam": view.totals.spam, "ham": view.totals.ham}
    return [
        f"Only {size} {label} learnt, so much mail will be Unsure. {habit.to_teach(label)}"
        for label, size in sizes.items()
        if size < _FEW
    ]


def ham_from_elsewhere(view: View, habit: Habit = Habit.TRAIN) -> list[str]:
    """Warn if the ham seems to come from another mailbox.

    This mailbox's own address and servers are then known only from spam.
    """
    for session in filter(None, (view.top, view.under)):
        if found := session.words.commonest_in_spam("to:", "@"):
            ((word, (spam, ham, _)),) = view.lookup([found])
            if (
                ham < _OWN_HAM <= min(spam, view.totals.ham - ham)
                and spam >= _OWN_SHARE * view.totals.spam
            ):
                return [
                    f"{spam} of the spam was sent to {word.removeprefix('to:')}, but "
                    f"{ham or 'none'} of the ham. If that is your address, good mail to it will be "
                    f"called Spam. {habit.to_teach('ham')} Even a few messages help."
                ]
    return []
