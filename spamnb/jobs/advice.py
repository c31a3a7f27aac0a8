"""What is wrong with how a store has been trained, and what to do about it."""

from spamnb.store.views import View

_FEW = 100
_OWN_HAM = 5
# An address that this share of the spam was sent to is taken for the person's own.
_OWN_SHARE = 0.2


def too_little(view: View) -> list[str]:
    sizes = {"spam": view.totals.spam, "ham": view.totals.ham}
    return [
        f"Only {size} {label} learnt, so much mail will be Unsure. Teach a few hundred with "
        f"`spamnb train --{label}`."
        for label, size in sizes.items()
        if size < _FEW
    ]


def ham_from_elsewhere(view: View) -> list[str]:
    """Then this mailbox's own address and servers are known only from spam."""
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
                    "called Spam. Teach some with `spamnb train --ham`; even a few messages help."
                ]
    return []
