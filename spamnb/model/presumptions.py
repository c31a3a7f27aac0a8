"""Which presumed labels the other messages speak against."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]


def doubted(
    log_odds: NDArray[np.float64],
    is_spam: Flags,
    is_decided: Flags,
    senders: Sequence[int],
    suspect_from: float,
) -> Flags:
    """`log_odds` leave each message out of its own score. Sender 0 is nobody.

    A label is doubted where it is more likely wrong than right, given how many in its class look
    wrong. So a tidy folder keeps even its oddest mail, and an untidy one is held to more.
    """
    against, sent_by = np.where(is_spam, -log_odds, log_odds), np.asarray(senders)
    fails = np.zeros(len(against), bool)
    for presumed in (is_spam & ~is_decided, ~is_spam & ~is_decided):
        suspects = np.count_nonzero(presumed & (against >= suspect_from))
        if 2 * suspects > np.count_nonzero(presumed):  # the classes just can't be told apart
            continue
        odds_of_right = (np.count_nonzero(presumed) + 2) / (suspects + 1)
        fails |= presumed & (against >= max(suspect_from, np.log(odds_of_right)))
    has_good_sender = np.isin(sent_by, sent_by[~is_spam & ~fails & (sent_by != 0)])
    # Spam that looks like ham is what there is most to learn from, unless it comes from a friend.
    return fails & np.where(is_spam, has_good_sender, ~has_good_sender)
