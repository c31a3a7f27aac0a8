"""Exact Bernoulli Naive Bayes.

Of 3 spam and 3 ham, "free" is in 2 and 0, "money" in 2 and 1, and "meeting" in 0 and 2. The message
"free money" then scores 0.144 as spam against 0.016 as ham:

>>> from math import exp
>>> totals = Totals(spam=3, ham=3, words=3)
>>> totals.count_sizes = ({1: 1, 2: 1}, {2: 2})
>>> model = Textbook(totals, alpha=1)
>>> present = model.terms([("free", (2, 0, 0)), ("money", (2, 1, 0))])
>>> log_odds, _ = model.best(Part(sum(present.values()), present.keys), parts=())
>>> round(exp(log_odds), 9)
9.0
"""

from collections.abc import Iterable, Mapping
from functools import cache
from math import log

from spamnb.model.counts import Breakdown, Part, Totals, WordCounts
from spamnb.model.probability import smoothed
from spamnb.model.terms import Terms, packed, unpacked


class Textbook:
    unknown = 0

    def __init__(self, totals: Totals, alpha: float) -> None:
        self._spam, self._ham, self._alpha = totals.spam, totals.ham, float(alpha)
        self._prior = log(totals.spam / totals.ham)
        self._all_absent = totals.all_absent(self._alpha, self._alpha)

    def terms(self, words: Iterable[tuple[str, WordCounts]]) -> dict[str, Terms]:
        """Each word's log-odds when present, and when absent."""

        @cache
        def of(spam: int, ham: int) -> Terms:
            absent = self._log_ratio(self._spam - spam, self._ham - ham)
            return packed(self._log_ratio(spam, ham), absent)

        return {word: of(spam, ham) for word, (spam, ham, _) in words}

    def best(self, whole: Part, parts: Iterable[Part]) -> tuple[float, Part]:
        sums = unpacked(whole.terms)
        return self._prior + sums.evidence + self._all_absent - sums.not_absent, whole

    def breakdown(self, terms: Mapping[str, Terms], total: Terms, log_odds: float) -> Breakdown:
        present = {word: unpacked(own).evidence for word, own in terms.items()}
        return Breakdown(present, self._all_absent - unpacked(total).not_absent, self._prior)

    def _log_ratio(self, spam: float, ham: float) -> float:
        in_spam = smoothed(spam, self._spam, self._alpha)
        return log(in_spam / smoothed(ham, self._ham, self._alpha))
