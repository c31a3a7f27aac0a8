"""Fit the model's calibration again, and check it on each corpus when that is left out of the fit.

It is a logistic regression on two kinds of run: scoring and learning in turn, where mail arrives in
its real mix, and stores of many sizes, scored with both classes counted equally.
"""

import os
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click
import numpy as np
from common import Corpus, print_table
from habits import in_bulk, score
from scipy.optimize import minimize
from scipy.special import expit

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.model.parameters import PARAMETERS, Calibration
from spamnb.model.weighted import calibrated

_ALL = 10**9
_SIZES = [(10, 10), (50, 50), (200, 200), (10, 100), (30, _ALL), (100, 10), (500, 50), (500, 3)]
_MOST_SCORED = 4000
# About this share of the corpora's labels is wrong, and mustn't bend the fit.
_WRONG_LABELS = 3e-4
# Each class in a store of a given size counts as so many messages.
_SIZED_MESSAGES = 50
# least_share and scarcity bound how far to trust the fit, for the sake of good mail.
_FITTED = ("slope", "centre", "imbalance", "surplus")
BANDS = (0.5, 0.9, 0.98, 0.999)


class Scores(NamedTuple):
    """Arrays with an entry for each scored message. `spam` and `ham` are the store's sizes."""

    z: Any
    spam: Any
    ham: Any
    is_spam: Any
    weight: Any

    def log_odds(self, calibration: Calibration) -> Any:
        slope, centre = calibrated(self.spam, self.ham, calibration, np.log, np.minimum)
        return slope * (self.z - centre)

    def loss(self, calibration: Calibration) -> float:
        right = expit(np.where(self.is_spam, 1, -1) * self.log_odds(calibration))
        return float(-self.weight @ np.log(_WRONG_LABELS + (1 - 2 * _WRONG_LABELS) * right))


def joined(parts: Sequence[Scores]) -> Scores:
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))


def online_scores(index: Path) -> Scores:
    scored = Filter(config=os.devnull).evaluate(index=index).scored
    is_spam = np.array([each.is_spam for each in scored])
    spam, ham = np.cumsum(is_spam) - is_spam, np.cumsum(~is_spam) - ~is_spam
    kept = np.minimum(spam, ham) > 0
    log_odds = np.array([each.result.log_odds for each in scored])[kept]
    return _scores(log_odds, spam[kept], ham[kept], is_spam[kept], np.ones(kept.sum()))


def sized_scores(index: Path) -> Scores:
    return joined(list(_each_size(read_index(index))))


def _each_size(corpus: Corpus) -> Iterator[Scores]:
    chance, half = random.Random(0), len(corpus) // 2
    unseen = chance.sample(corpus[half:], min(half, _MOST_SCORED))
    by_class = [[each for each in corpus[:half] if each[0] == kind] for kind in (True, False)]
    for sizes in _SIZES:
        spam, ham = (chance.sample(c, min(n, len(c))) for c, n in zip(by_class, sizes, strict=True))
        with TemporaryDirectory() as folder, Filter(f"{folder}/db", config=os.devnull) as spamnb:
            in_bulk(spamnb, spam + ham)
            scored = score(spamnb, unseen)
        is_spam = np.array([each.is_spam for each in scored])
        weight = _SIZED_MESSAGES / np.where(is_spam, is_spam.sum(), (~is_spam).sum())
        log_odds, ones = np.array([each.result.log_odds for each in scored]), np.ones(len(scored))
        yield _scores(log_odds, len(spam) * ones, len(ham) * ones, is_spam, weight)


def fitted(scores: Scores) -> Calibration:
    """On mail that is more likely spam than not, since the spam cut-off lies there."""
    shipped = PARAMETERS.calibration
    upper = Scores(*(each[scores.log_odds(shipped) > 0] for each in scores))

    def changed(values: Sequence[float]) -> Calibration:
        return shipped._replace(**dict(zip(_FITTED, map(float, values), strict=True)))

    start = [getattr(shipped, name) for name in _FITTED]
    return changed(minimize(lambda values: upper.loss(changed(values)), start, method="L-BFGS-B").x)


def odds_ratios(log_odds: Any, is_spam: Any) -> list[float]:
    """For each band, the real odds of spam over those stated."""
    stated, ratios = expit(log_odds), []
    for low, high in pairwise(BANDS):
        band = (low < stated) & (stated <= high)
        real = is_spam[band].sum() / max(1, (~is_spam[band]).sum())
        ratios.append(float(real / (stated[band].sum() / (1 - stated[band]).sum())))
    return ratios


def _scores(log_odds: Any, spam: Any, ham: Any, is_spam: Any, weight: Any) -> Scores:
    slope, centre = calibrated(spam, ham, PARAMETERS.calibration, np.log, np.minimum)
    return Scores(log_odds / slope + centre, spam, ham, is_spam, weight)


@click.command()
@click.argument("indexes", nargs=-1, required=True, type=click.Path(True, path_type=Path))
def main(indexes: tuple[Path, ...]) -> None:
    """Prints the values for spamnb/model/parameters.py, then real odds over stated odds."""
    with ProcessPoolExecutor() as pool:
        online = list(pool.map(online_scores, indexes))
        sized = list(pool.map(sized_scores, indexes))
    together = joined(online)
    best = fitted(joined(online + sized))
    click.echo(f"{Calibration(*(round(value, 2) for value in best))}\n")
    runs = {"as shipped": together.log_odds(PARAMETERS.calibration)}
    if len(indexes) > 1:
        others = [
            fitted(joined(online[:n] + online[n + 1 :] + sized[:n] + sized[n + 1 :]))
            for n in range(len(indexes))
        ]
        runs["each corpus left out of the fit"] = np.concatenate(
            [scores.log_odds(each) for scores, each in zip(online, others, strict=True)]
        )
    rows = (
        [name, *(f"{ratio:.2f}" for ratio in odds_ratios(log_odds, together.is_spam))]
        for name, log_odds in runs.items()
    )
    print_table(["Calibration", *(f"{low} to {high}" for low, high in pairwise(BANDS))], rows)


if __name__ == "__main__":
    main()
