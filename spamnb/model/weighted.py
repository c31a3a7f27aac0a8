"""The default scoring: Bernoulli Naive Bayes, corrected by a weight on each learnt message.

docs/model.md gives the formulas and the reasons. They take numbers or numpy's arrays alike.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from spamnb.model.counts import Breakdown, Part, Totals, WordCounts, class_smoothing
from spamnb.model.kinds import KINDS
from spamnb.model.parameters import Calibration, Parameters
from spamnb.model.terms import Sums, Terms, packed, unpacked

# Weights are whole multiples of this, so that their sums can be undone and checked exactly.
WEIGHT_UNIT = 1e-6
# Log-odds beyond this, either way, clear the default cut-offs.
SURE = 5.0

# From a known word's spam and ham counts to its evidence, not_absent, squares and reach in `Sums`,
# and then its pull for each unit of its weight.
Formula = Callable[[Any, Any], tuple[Any, Any, Any, Any, Any]]


class Weighted:
    unknown = packed(unknown=1)

    def __init__(
        self, totals: Totals, kind_of: Callable[[str], int], parameters: Parameters
    ) -> None:
        self.totals, self.kind_of, self.parameters = totals, kind_of, parameters
        self._formulas = self.formulas()
        # Most words share their counts with others: their terms, and their pull for each unit.
        self._by_counts: dict[tuple[int, int, int], tuple[Terms, Terms]] = {}
        self._prior, self._all_absent = totals.baseline(parameters.smoothing)
        self.slope, self.centre = calibrated(totals.spam, totals.ham, parameters.calibration)

    def formulas(self, left_out: bool | None = None, log: Any = math.log) -> list[Formula]:
        """One for each kind of word. For a fit, a message of the class `left_out` isn't counted."""
        totals, parameters = self.totals, self.parameters
        spam, ham = totals.spam - (left_out is True), totals.ham - (left_out is False)
        formulas = []
        for kind in KINDS:
            # Older messages mustn't count as lacking words that they were never read for.
            read_spam = max(0, spam - totals.before(kind.since_edition, True))
            read_ham = max(0, ham - totals.before(kind.since_edition, False))
            emphasis = parameters.emphasis if kind.is_emphasised else 1.0
            if (read_spam, read_ham) != (spam, ham):
                emphasis *= min(read_spam, read_ham) / max(1, min(spam, ham))
            share = parameters.aside_share if kind.is_aside and left_out is None else 1
            formulas.append(
                _formula(read_spam, read_ham, share * emphasis, emphasis, parameters, log)
            )
        return formulas

    def factors(self, sums: Sums) -> tuple[Any, Any, Any]:
        """What multiplies a message's evidence, its pull, and its baseline.

        Dividing by the message's length keeps correlated words from voting many times over.
        """
        share, padding = self.parameters.bayes_share, self.parameters.floor + sums.unknown
        return (
            share / (sums.squares + padding) ** 0.5,
            WEIGHT_UNIT / (sums.reach + padding) ** 0.5,
            share / (sums.squares + padding + self._baseline(sums) ** 2) ** 0.5,
        )

    def z(self, sums: Sums) -> Any:
        per_evidence, per_pull, per_baseline = self.factors(sums)
        present = sums.evidence * per_evidence + sums.pull * per_pull
        return present + self._baseline(sums) * per_baseline

    def terms(self, words: Iterable[tuple[str, WordCounts]]) -> dict[str, Terms]:
        found, by_counts, kind_of = {}, self._by_counts, self.kind_of
        for word, (spam, ham, weight) in words:
            key = (kind := kind_of(word), spam, ham)
            if key not in by_counts:
                *sums, pull = self._formulas[kind](spam, ham)
                by_counts[key] = packed(*sums), packed(pull=pull)
            fixed, per_unit = by_counts[key]
            found[word] = fixed + per_unit * weight if weight else fixed
        return found

    def best(self, whole: Part, parts: Iterable[Part]) -> tuple[float, Part]:
        log_odds, chosen = self._log_odds(whole.terms), whole
        penalty = self.slope * self.parameters.stretch_penalty
        for part in parts if log_odds < SURE else ():
            own = self._log_odds(part.terms) - (penalty if part.is_stretch else 0)
            if own > max(log_odds, self.parameters.stretch_from):
                log_odds, chosen = own, part
        return log_odds, chosen

    def breakdown(self, terms: Mapping[str, Terms], total: Terms, log_odds: float) -> Breakdown:
        per_evidence, per_pull, per_baseline = self.factors(sums := unpacked(total))
        words = {
            word: self.slope * (own.evidence * per_evidence + own.pull * per_pull)
            for word, own in zip(terms, map(unpacked, terms.values()), strict=True)
        }
        absent = self.slope * per_baseline * (self._all_absent - sums.not_absent)
        return Breakdown(words, absent, log_odds - absent - math.fsum(words.values()))

    def _baseline(self, sums: Sums) -> Any:
        """The prior, and the term for the words that are absent."""
        return self._prior + self._all_absent - sums.not_absent

    def _log_odds(self, terms: Terms) -> float:
        return float(self.slope * (self.z(unpacked(terms)) - self.centre))


def calibrated(
    spam: Any, ham: Any, calibration: Calibration, log: Any = math.log, least: Any = min
) -> Any:
    """The slope and centre that turn z into log-odds, for classes of these sizes."""
    slope, centre, imbalance, least_share, scarcity = calibration
    smaller = least(spam, ham)
    centre -= imbalance * least(log(ham / smaller), -math.log(least_share))
    return slope / (1 + scarcity / smaller**0.5), centre


def _formula(
    all_spam: int, all_ham: int, share: float, emphasis: float, parameters: Parameters, log: Any
) -> Formula:
    for_spam, for_ham = class_smoothing(all_spam, all_ham, parameters.smoothing)
    sizes = (all_ham + 2 * for_ham) / (all_spam + 2 * for_spam)
    floor, rarity = parameters.floor, parameters.rarity

    def formula(spam: Any, ham: Any) -> tuple[Any, Any, Any, Any, Any]:
        evidence = log(sizes * (spam + for_spam) / (ham + for_ham))
        absent = log(sizes * (abs(all_spam - spam) + for_spam) / (abs(all_ham - ham) + for_ham))
        squared = evidence * evidence
        reach = (floor + squared) / (spam + ham) ** rarity
        return evidence * share, absent, squared * emphasis, reach * emphasis, reach * share

    return formula
