"""What is known about the learnt messages, and what a scoring must offer."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from math import fsum, log
from typing import NamedTuple, Protocol

from spamnb.model.probability import smoothed
from spamnb.model.terms import Terms

# For one word: how many spam and ham messages hold it, and the sum of those messages' weights.
WordCounts = tuple[int, int, int]


class Part(NamedTuple):
    """A message, or some of its words. Those are listed only on request, since few ask."""

    terms: Terms
    words: Callable[[], Collection[str]]
    is_stretch: bool = False


class Totals:
    """The size of each class and of the vocabulary.

    `count_sizes[is_spam][n]` is the number of words that n > 0 messages of that class hold. That is
    all the absent-word term needs, so scoring never reads the vocabulary.

    `older[edition, is_spam]` counts the messages that were read by an earlier edition.
    """

    def __init__(self, spam: int = 0, ham: int = 0, words: int = 0) -> None:
        self.older: Counter[tuple[int, bool]] = Counter()
        self._larger_layer: Totals | None = None
        self.spam, self.ham, self.words = spam, ham, words
        self.count_sizes: tuple[dict[int, int], dict[int, int]] = ({}, {})
        self._all_absent: dict[tuple[float, float], float] = {}

    @property
    def messages(self) -> int:
        return self.spam + self.ham

    @property
    def has_both_classes(self) -> bool:
        return self.spam > 0 and self.ham > 0

    @property
    def missing_classes(self) -> list[str]:
        return [label for label, count in (("spam", self.spam), ("ham", self.ham)) if not count]

    def before(self, edition: int, is_spam: bool) -> int:
        """How many messages of a class were read before that edition."""
        return sum(self.older[earlier, is_spam] for earlier in range(1, edition))

    def add_messages(self, is_spam: bool, messages: int, words: int) -> None:
        """Record a change of counts, once `count_sizes` has been brought up to date."""
        self.spam += messages * is_spam
        self.ham += messages * (not is_spam)
        self.words += words
        self._all_absent.clear()

    def baseline(self, smoothing: float) -> tuple[float, float]:
        """The log prior odds, and the term for a message in which every word is absent."""
        if self._larger_layer:
            return self._larger_layer.baseline(smoothing)
        prior = log((self.spam + 1) / (self.ham + 1))
        return prior, self.all_absent(*class_smoothing(self.spam, self.ham, smoothing))

    def plus(self, other: "Totals") -> "Totals":
        """Without count sizes, and so with the baseline of the larger."""
        both = Totals(self.spam + other.spam, self.ham + other.ham)
        both.older = self.older + other.older
        both._larger_layer = max(self, other, key=lambda each: min(each.spam, each.ham))
        return both

    def merged(
        self, other: "Totals", theirs: Mapping[str, WordCounts], ours: Mapping[str, WordCounts]
    ) -> "Totals":
        """The exact sum, from the counts that each side has of all the other's words."""
        words = self.words + len(theirs) - len(ours)
        both = Totals(self.spam + other.spam, self.ham + other.ham, words)
        for column, is_spam in enumerate((True, False)):
            sizes = Counter(self.count_sizes[is_spam])
            for word, counts in theirs.items():
                before = ours[word][column] if word in ours else 0
                sizes[before] -= 1
                sizes[before + counts[column]] += 1
            both.count_sizes[is_spam].update((n, size) for n, size in sizes.items() if n and size)
        return both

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
    """Terms can be kept for as long as the totals stand. A message's are the sum of its words'."""

    @property
    def unknown(self) -> Terms:
        """Those of a word that was never learnt."""

    def terms(self, words: Iterable[tuple[str, WordCounts]]) -> dict[str, Terms]: ...

    def best(self, whole: Part, parts: Iterable[Part]) -> tuple[float, Part]:
        """The message's log-odds, and the part that gave them."""

    def breakdown(self, terms: Mapping[str, Terms], total: Terms, log_odds: float) -> Breakdown: ...


def class_smoothing(spam: int, ham: int, least: float) -> tuple[float, float]:
    """In proportion to the classes' sizes, so that an unseen word favours neither."""
    each = least / (min(spam, ham) + 1)
    return each * (spam + 1), each * (ham + 1)
