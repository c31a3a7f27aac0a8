"""Measures of a list of labelled results."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from spamnb.engine.classifier import Result

_BAND_EDGES = (0.0, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 1.0)


class Scored(NamedTuple):
    """A message's label and result. Only a mistake keeps its `sender` and `subject`."""

    is_spam: bool
    result: Result
    sender: str = ""
    subject: str = ""

    @property
    def label(self) -> str:
        return "spam" if self.is_spam else "ham"


class Figures(NamedTuple):
    """The counts of messages and of mistakes.

    `missed` is spam not called spam, unsure included; `misfiled` is ham called spam.
    """

    spam: int
    ham: int
    missed: int
    misfiled: int
    unsure: int
    one_minus_roca_percent: float | None


class Band(NamedTuple):
    """Messages given a probability in a range: the mean they were given, and the share of spam."""

    low: float
    high: float
    messages: int
    predicted: float
    observed: float


def figures(scored: Sequence[Scored]) -> Figures:
    ham, spam = sorted_scores(scored)
    # Each spam beats the ham below it, and ties count half.
    wins = sum(bisect_left(ham, score) + bisect_right(ham, score) for score in spam) / 2
    return Figures(
        spam=len(spam),
        ham=len(ham),
        missed=sum(each.is_spam and each.result.verdict != "spam" for each in scored),
        misfiled=sum(not each.is_spam and each.result.verdict == "spam" for each in scored),
        unsure=sum(each.result.verdict == "unsure" for each in scored),
        one_minus_roca_percent=100 * (1 - wins / len(spam) / len(ham)) if spam and ham else None,
    )


def sorted_scores(scored: Sequence[Scored]) -> tuple[list[float], list[float]]:
    """The log-odds of the ham and of the spam, ascending."""
    ham = sorted(each.result.log_odds for each in scored if not each.is_spam)
    spam = sorted(each.result.log_odds for each in scored if each.is_spam)
    return ham, spam


def worst_mistakes(scored: Sequence[Scored], count: int) -> list[Scored]:
    """The ham that looked most like spam, then the spam that looked most like ham."""
    wrong = [s for s in scored if s.result.verdict != s.label and s.result.is_scored]
    wrong.sort(key=lambda each: -abs(each.result.log_odds))
    ham = [each for each in wrong if not each.is_spam and each.result.log_odds > 0]
    spam = [each for each in wrong if each.is_spam and each.result.log_odds < 0]
    return ham[:count] + spam[:count]


def calibration(scored: Sequence[Scored]) -> list[Band]:
    bands = []
    for low, high in pairwise(_BAND_EDGES):
        end = high if high < 1 else math.inf  # certainty belongs to the last band
        within = [it for it in scored if it.result.is_scored and low <= it.result.probability < end]
        if within:
            predicted = fmean(each.result.probability for each in within)
            observed = fmean(each.is_spam for each in within)
            bands.append(Band(low, high, len(within), predicted, observed))
    return bands
