"""Fit the model's calibration again, and check it on each corpus when that is left out of the fit.

It is a logistic regression on two kinds of run: scoring and learning in turn, and stores of many
sizes, scored with both classes counted equally. Stores with next to no ham are fitted by another
rule: `scarcity` is just high enough to keep their good mail safe.
Each corpus is run in reverse too, so that the fit doesn't follow one order's accidents.
"""

import os
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, product
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any, NamedTuple

import click
import numpy as np
from common import Corpus, label, print_table
from habits import in_bulk, score
from scipy.optimize import minimize
from scipy.special import expit

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.model.parameters import PARAMETERS, Calibration
from spamnb.model.probability import logit
from spamnb.model.weighted import calibrated

_ALL = 10**9
_SIZES = [(10, 10), (50, 50), (200, 200), (10, 100), (30, _ALL), (100, 10), (500, 50)]
_FEW_HAM, _FEW_HAM_STORES, _FEW_HAM_MISFILED = 3, 5, 0.005
_LEAST_FITTED_CLASS = 10
_MOST_SCORED = 4000
# About this share of the corpora's labels is wrong, and mustn't bend the fit.
_WRONG_LABELS = 3e-4
# Each class in a store of a given size counts as so many messages.
_SIZED_MESSAGES = 15
_ORDERS = ("in order of arrival", "in reverse")
_REJECT_CUTOFFS = (0.999, 0.9999, 0.99999)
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


class Runs(NamedTuple):
    """On one corpus, in one order."""

    online: Scores
    sized: Scores
    few_ham: Scores


def joined(parts: Sequence[Scores]) -> Scores:
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))


def scored_runs(corpus: Corpus) -> Runs:
    few_ham = _stores(corpus, [(500, _FEW_HAM)] * _FEW_HAM_STORES)
    return Runs(_online(corpus), joined(list(_stores(corpus, _SIZES))), joined(list(few_ham)))


def _online(corpus: Corpus) -> Scores:
    with NamedTemporaryFile("w") as index:
        index.writelines(f"{label(is_spam)} {path}\n" for is_spam, path in corpus)
        index.flush()
        scored = Filter(config=os.devnull).evaluate(index=index.name).scored
    is_spam = np.array([each.is_spam for each in scored])
    spam, ham = np.cumsum(is_spam) - is_spam, np.cumsum(~is_spam) - ~is_spam
    kept = np.minimum(spam, ham) > 0
    log_odds = np.array([each.result.log_odds for each in scored])[kept]
    # Mail won't come in this corpus's mix, nor in equal shares. The fit takes the middle way.
    weight = np.sqrt(len(scored) / 2 / np.where(is_spam, is_spam.sum(), (~is_spam).sum()))
    return _scores(log_odds, spam[kept], ham[kept], is_spam[kept], weight[kept])


def _stores(corpus: Corpus, all_sizes: list[tuple[int, int]]) -> Iterator[Scores]:
    chance, half = random.Random(0), len(corpus) // 2
    unseen = chance.sample(corpus[half:], min(half, _MOST_SCORED))
    by_class = [[each for each in corpus[:half] if each[0] == kind] for kind in (True, False)]
    for sizes in all_sizes:
        spam, ham = (chance.sample(c, min(n, len(c))) for c, n in zip(by_class, sizes, strict=True))
        with TemporaryDirectory() as folder, Filter(f"{folder}/db", config=os.devnull) as spamnb:
            in_bulk(spamnb, spam + ham)
            scored = score(spamnb, unseen)
        is_spam = np.array([each.is_spam for each in scored])
        weight = _SIZED_MESSAGES / np.where(is_spam, is_spam.sum(), (~is_spam).sum())
        log_odds, ones = np.array([each.result.log_odds for each in scored]), np.ones(len(scored))
        yield _scores(log_odds, len(spam) * ones, len(ham) * ones, is_spam, weight)


def fitted(runs: list[Runs]) -> Calibration:
    """On mail that is more likely spam than not, since the spam cut-off lies there."""
    shipped = PARAMETERS.calibration
    scores = joined([part for each in runs for part in (each.online, each.sized)])
    is_fitted = np.minimum(scores.spam, scores.ham) >= _LEAST_FITTED_CLASS
    upper = Scores(*(each[is_fitted & (scores.log_odds(shipped) > 0)] for each in scores))
    safe_z = max(
        np.quantile(each.few_ham.z[~each.few_ham.is_spam], 1 - _FEW_HAM_MISFILED) for each in runs
    )
    cutoff = logit(Filter(config=os.devnull).settings.spam_cutoff)

    def changed(values: Sequence[float]) -> Calibration:
        slope, centre, imbalance = map(float, values)
        scarcity = float(slope * (safe_z - centre) / cutoff - 1) * _FEW_HAM**0.5
        return Calibration(slope, centre, imbalance, shipped.least_share, scarcity)

    best = minimize(lambda values: upper.loss(changed(values)), shipped[:3], method="L-BFGS-B")
    return changed(best.x)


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
    """Prints the fitted values, real odds over stated odds, and what high cut-offs would reject."""
    corpora = [read_index(index.resolve())[::step] for index in indexes for step in (1, -1)]
    with ProcessPoolExecutor() as pool:
        runs = list(pool.map(scored_runs, corpora))
    click.echo(f"{Calibration(*(round(value, 2) for value in fitted(runs)))}\n")
    choices = {"as shipped": [PARAMETERS.calibration] * len(indexes)}
    if len(indexes) > 1:
        others = (runs[: 2 * n] + runs[2 * n + 2 :] for n in range(len(indexes)))
        choices["each corpus left out of the fit"] = list(map(fitted, others))
    rows = []
    for (name, calibrations), (start, order) in product(choices.items(), enumerate(_ORDERS)):
        online = [each.online for each in runs[start::2]]
        log_odds = np.concatenate(list(map(Scores.log_odds, online, calibrations)))
        ratios = odds_ratios(log_odds, joined(online).is_spam)
        rows.append([f"{name}, {order}", *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(["Calibration", *(f"{low} to {high}" for low, high in pairwise(BANDS))], rows)
    arrived = joined([each.online for each in runs[::2]])
    stated = expit(arrived.log_odds(PARAMETERS.calibration))
    spam, ham = stated[arrived.is_spam], stated[~arrived.is_spam]
    print_table(
        ["Cut-off", f"Of {len(spam):,} spam", f"Of {len(ham):,} good messages"],
        ([p, f"{(spam >= p).mean():.0%}", (ham >= p).sum()] for p in _REJECT_CUTOFFS),
    )


if __name__ == "__main__":
    main()
