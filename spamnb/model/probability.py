"""Smoothing and normalising, shared by the mail classifier and the one for tables."""

import math
from collections.abc import Sequence


def smoothed(count: float, total: float, smoothing: float, values: int = 2) -> float:
    """The probability of a value seen `count` times in `total`, among `values` possible ones.

    >>> smoothed(2, 3, smoothing=1)
    0.6
    """
    return (count + smoothing) / (total + smoothing * values)


def normalise(log_scores: Sequence[float]) -> list[float]:
    """Probabilities in proportion to scores given as logarithms, at least one of them finite.

    >>> [round(p, 3) for p in normalise([math.log(0.144), math.log(0.016)])]
    [0.9, 0.1]
    """
    best = max(log_scores)
    scores = [math.exp(score - best) for score in log_scores]
    total = math.fsum(scores)
    return [score / total for score in scores]


def logit(probability: float) -> float:
    if probability in (0, 1):
        return math.copysign(math.inf, probability - 0.5)
    return math.log(probability / (1 - probability))
