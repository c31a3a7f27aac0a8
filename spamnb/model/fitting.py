"""Choosing one message's weight: as much as the other messages fail to explain its label."""

from collections.abc import Mapping, Sequence
from math import fsum
from operator import mul

from spamnb.model.counts import Totals, WordCounts
from spamnb.model.weighted import WEIGHT_UNIT, Weighted, baseline_parts, scales, word_formula

_MARGIN = 2.08
_DAMPING = 1.2
# Bounds the harm that one wrong label can do.
_MAX_PUSH = 3.0
_MAX_EXTRA_WEIGHT = round(1 / WEIGHT_UNIT)


def weight_for(score: float, is_spam: bool, per_pull: float) -> int:
    """The weight for a message that scores `score` when it is left out of the store."""
    sign = 1 if is_spam else -1
    push = min(_MAX_PUSH, (_MARGIN - sign * score) / _DAMPING)
    return sign * round(push * per_pull / WEIGHT_UNIT**2) if push > 0 else 0


def weight_to_reach(
    scoring: Weighted, words: Mapping[str, WordCounts], is_spam: bool, goal: float
) -> int:
    """The extra weight, within a bound, that takes a counted message to the log-odds `goal`."""

    def score(extra: int) -> float:
        terms = [
            scoring.terms(w, (spam, ham, own + extra)) for w, (spam, ham, own) in words.items()
        ]
        return scoring.log_odds(terms, unknown=0)

    sign = 1 if is_spam else -1
    now = score(0)
    if sign * (goal - now) <= 0 or not words:
        return 0
    # The score is linear in the weight.
    share = (goal - now) / (score(sign * _MAX_EXTRA_WEIGHT) - now)
    return sign * round(min(1, share) * _MAX_EXTRA_WEIGHT)


class Fitter:
    """Fits messages one at a time, for as long as the counts stand."""

    def __init__(self, totals: Totals) -> None:
        self._baseline = sum(baseline_parts(totals))
        self._formulas = (
            word_formula(totals.spam, totals.ham - 1),
            word_formula(totals.spam - 1, totals.ham),
        )

    def fit(self, words: Sequence[WordCounts], is_spam: bool, weight: int) -> int:
        """The new weight of a counted message, from its words' counts and its present weight."""
        formula, own_spam, own_ham = self._formulas[is_spam], int(is_spam), int(not is_spam)
        shared = [counts for counts in words if counts[0] + counts[1] > 1]
        pairs = [formula(spam - own_spam, ham - own_ham) for spam, ham, _ in shared]
        evidence, reach = zip(*pairs, strict=True) if pairs else ((), ())
        per_evidence, per_pull, per_baseline = scales(
            fsum(map(mul, evidence, evidence)),
            fsum(reach),
            len(words) - len(shared),
            self._baseline,
        )
        pull = fsum(map(mul, reach, [counts[2] - weight for counts in shared]))
        score = fsum(evidence) * per_evidence + pull * per_pull + self._baseline * per_baseline
        return weight_for(score, is_spam, per_pull)
