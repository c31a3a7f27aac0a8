"""The default scoring: Bernoulli Naive Bayes, corrected by a weight on each learnt message.

docs/model.md gives the formulas and the reasons.
"""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from spamnb.model.counts import Breakdown, Terms, Totals, WordCounts, column_sums

# Weights are whole multiples of this, so that their sums can be undone and checked exactly.
WEIGHT_UNIT = 1e-6

_SMOOTHING = 0.5
_BASE_TRUST = 0.33
_LENGTH_FLOOR = 5.0
_REACH_FLOOR = 4.0
_RARITY = 0.35
_CONTEXT_SHARE = 0.68
_HAM_BIAS = 0.48
_LOG_ODDS_PER_UNIT = 3.9
_HANDFUL = 9
# Ham starts to be short at the first ratio of ham to spam, and is wholly so at the second.
_ENOUGH_HAM, _TOO_LITTLE_HAM = 0.33, 0.1
_PLENTY_OF_HAM = 800
_USUAL_STREAK, _LONG_STREAK = 30, 150
_SHORTAGE_DOUBT = 0.33
_NOVELTY_DOUBT = 7.5


def class_smoothing(spam: int, ham: int) -> tuple[float, float]:
    """Smoothing in proportion to class size, so that a word never seen favours neither class."""
    in_spam = 2 * _SMOOTHING * (spam + 1) / (spam + ham + 2)
    return in_spam, 2 * _SMOOTHING - in_spam


def word_formula(
    all_spam: int, all_ham: int, log: Callable[[Any], Any] = math.log
) -> Callable[[Any, Any], tuple[Any, Any]]:
    """A function from a known word's two counts to its evidence, and its reach.

    Reach is how far message weights move the word: further for telling words and rare ones.
    """
    for_spam, for_ham = class_smoothing(all_spam, all_ham)
    spam_top, ham_top = all_spam + for_spam, all_ham + for_ham

    def evidence_and_reach(spam: Any, ham: Any) -> tuple[Any, Any]:
        evidence = log((spam + for_spam) * (ham_top - ham) / ((spam_top - spam) * (ham + for_ham)))
        return evidence, (_REACH_FLOOR + evidence * evidence) / (spam + ham) ** _RARITY

    return evidence_and_reach


def scales(
    squares: float, reach: float, unknown: float, baseline: float
) -> tuple[float, float, float]:
    """What multiplies a message's evidence, its words' weights, and the baseline.

    Dividing by the message's length keeps correlated words from voting many times over.
    """
    length_squared = squares + _LENGTH_FLOOR
    return (
        _BASE_TRUST / (length_squared + unknown) ** 0.5,
        WEIGHT_UNIT / (reach + _LENGTH_FLOOR + unknown) ** 0.5,
        _BASE_TRUST / (length_squared + unknown + baseline * baseline) ** 0.5,
    )


class Weighted:
    def __init__(self, totals: Totals, is_context: Callable[[str], bool]) -> None:
        spam, ham = totals.spam, totals.ham
        self._is_context = is_context
        self._formula = word_formula(spam, ham)
        self._prior, self._all_absent = baseline_parts(totals)
        self._experience = 1 / (1 + (scarcity := _HANDFUL / (spam + ham)) + scarcity * scarcity)
        self._ham_shortage = _ham_shortage(totals)
        self._usual_novelty = totals.spam_novelty() if self._ham_shortage else 0.0

    def terms(self, word: str, counts: WordCounts) -> Terms:
        """The word's evidence, its pull from message weights, and its shares of the two lengths."""
        spam, ham, weight = counts
        evidence, reach = self._formula(spam, ham)
        # Routes and mail programs change sooner than words do, and lists relay spam too.
        share = _CONTEXT_SHARE if self._is_context(word) else 1.0
        return evidence * share, reach * weight * share, evidence * evidence, reach

    def log_odds(self, terms: Collection[Terms], unknown: int) -> float:
        evidence, pull, squares, reach = column_sums(terms, 4)
        per_evidence, per_pull, absent, prior = self._factors(squares, reach, len(terms), unknown)
        return evidence * per_evidence + pull * per_pull + absent + prior

    def breakdown(self, terms: Mapping[str, Terms], unknown: int) -> Breakdown:
        _, _, squares, reach = column_sums(terms.values(), 4)
        per_evidence, per_pull, absent, prior = self._factors(squares, reach, len(terms), unknown)
        words = {word: own[0] * per_evidence + own[1] * per_pull for word, own in terms.items()}
        return Breakdown(words, absent, prior)

    def _factors(
        self, squares: float, reach: float, known: int, unknown: int
    ) -> tuple[float, float, float, float]:
        baseline = self._prior + self._all_absent
        per_evidence, per_pull, per_baseline = scales(squares, reach, unknown, baseline)
        # Where ham is scarce, more new words than spam brings may well mean a new kind of ham.
        novelty = max(0.0, unknown / (known + unknown + 1) - self._usual_novelty)
        doubt = self._ham_shortage * (_SHORTAGE_DOUBT + _NOVELTY_DOUBT * novelty)
        scale = _LOG_ODDS_PER_UNIT * self._experience / (1 + doubt)
        return (
            scale * per_evidence,
            scale * per_pull,
            scale * per_baseline * self._all_absent,
            scale * (per_baseline * self._prior - _HAM_BIAS),
        )


def _ham_shortage(totals: Totals) -> float:
    """From 0 to 1: how far the ham is too scarce, or too old, to say what ham is like."""
    scarce = _ramp(totals.ham / totals.spam, _ENOUGH_HAM, _TOO_LITTLE_HAM)
    # A streak that holds nearly all the spam is the first training, not a burst on top of it.
    is_burst = totals.spam - totals.spam_streak > _USUAL_STREAK
    outdated = is_burst * _ramp(totals.spam_streak, _USUAL_STREAK, _LONG_STREAK)
    return max(scarce / (1 + (totals.ham / _PLENTY_OF_HAM) ** 2), outdated)


def _ramp(value: float, none_at: float, full_at: float) -> float:
    return min(1.0, max(0.0, (value - none_at) / (full_at - none_at)))


def baseline_parts(totals: Totals) -> tuple[float, float]:
    """The log prior odds and the absent-word term, whose sum is the baseline."""
    prior = math.log((totals.spam + 1) / (totals.ham + 1))
    return prior, totals.all_absent(*class_smoothing(totals.spam, totals.ham))
