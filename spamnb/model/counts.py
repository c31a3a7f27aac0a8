"""What is known about the learnt messages, and what a scoring must offer."""

from collections.abc import Collection, Mapping
from math import fsum, log
from operator import mul
from typing import NamedTuple, Protocol

from spamnb.model.probability import smoothed

# For one word: how many spam and ham messages hold it, and the sum of those messages' weights.
WordCounts = tuple[int, int, int]
# What a scoring works out for one word. These can be kept for as long as the totals stand.
Terms = tuple[float, ...]


class Totals:
    """The size of each class and of the vocabulary.

    `count_sizes[is_spam][n]` is the number of words that n > 0 messages of that class hold. That is
    all the absent-word term needs, so scoring never reads the vocabulary.

    `spam_streak` is about how many spam have been taught one at a time, with no ham between.
    """

    def __init__(self, spam: int = 0, ham: int = 0, words: int = 0, spam_streak: float = 0) -> None:
        self.spam_streak = spam_streak
        self.spam, self.ham, self.words = spam, ham, words
        self.count_sizes: tuple[dict[int, int], dict[int, int]] = ({}, {})
        self._all_absent: dict[tuple[float, float], float] = {}

    @property
    def has_both_classes(self) -> bool:
        return self.spam > 0 and self.ham > 0

    @property
    def missing_classes(self) -> list[str]:
        return [label for label, count in (("spam", self.spam), ("ham", self.ham)) if not count]

    def add_messages(self, is_spam: bool, messages: int, words: int) -> None:
        """Record a change of counts, once `count_sizes` has been brought up to date."""
        self.spam += messages * is_spam
        self.ham += messages * (not is_spam)
        self.words += words
        self._all_absent.clear()

    def spam_novelty(self) -> float:
        """Good and Turing's estimate of the share of the next spam's words that are new."""
        sizes = self.count_sizes[True]
        return sizes.get(1, 0) / (sum(map(mul, sizes, sizes.values())) + 1)

    def all_absent(self, spam_smoothing: float, ham_smoothing: float) -> float:
        """The log-odds that a message holding no word of the vocabulary would get from it."""
        if (key := (spam_smoothing, ham_smoothing)) not in self._all_absent:
            spam = self._log_all_absent(self.count_sizes[True], self.spam, spam_smoothing)
            ham = self._log_all_absent(self.count_sizes[False], self.ham, ham_smoothing)
            self._all_absent[key] = spam - ham
        return self._all_absent[key]

    def _log_all_absent(self, sizes: dict[int, int], messages: int, smoothing: float) -> float:
        # Every word is first taken at count 0; those counted then differ from that by a factor.
        at_zero, whole = smoothed(messages, messages, smoothing), messages + smoothing
        factors = [words * log((messages - n + smoothing) / whole) for n, words in sizes.items()]
        return self.words * log(at_zero) + fsum(factors)


class Breakdown(NamedTuple):
    """Parts of a log-odds, which add up to it."""

    words: dict[str, float]
    absent: float
    prior: float


class Scoring(Protocol):
    def terms(self, word: str, counts: WordCounts) -> Terms: ...

    def log_odds(self, terms: Collection[Terms], unknown: int) -> float:
        """The score of a message with these known words, and `unknown` more never learnt."""

    def breakdown(self, terms: Mapping[str, Terms], unknown: int) -> Breakdown: ...


def column_sums(terms: Collection[Terms], width: int) -> list[float]:
    """Exactly rounded, so that a score doesn't depend on the order of the words."""
    return list(map(fsum, zip(*terms, strict=True))) or [0.0] * width
