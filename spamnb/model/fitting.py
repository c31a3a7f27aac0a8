"""Choosing one message's weight: as much as the other messages fail to explain its label."""

from collections.abc import Callable, Sequence
from functools import cache
from math import fsum, inf
from operator import mul

from spamnb.model.counts import WordCounts
from spamnb.model.terms import Sums
from spamnb.model.weighted import SURE, WEIGHT_UNIT, Formula, Weighted


def fitted_weight(
    model: Weighted,
    is_spam: bool,
    left_out: Sums,
    as_scored: Callable[[], tuple[Sums, float]] | None,
    most_push: float = inf,
) -> int:
    """`left_out` are a message's sums with its own counts and weight taken out of the store.

    A correction also gives its sums as scored, less its weight, and its words' total reach.
    """
    parameters, sign = model.parameters, 1 if is_spam else -1
    push = (parameters.margin - sign * model.z(left_out)) / parameters.damping
    push = min(push, most_push, parameters.margin if is_spam else parameters.max_push)
    weight = max(0, push) * _weight_per_push(model, left_out)
    if as_scored and push > 0:
        sums, reach = as_scored()
        shortfall = SURE / model.slope + sign * (model.centre - model.z(sums))
        if shortfall > 0 and reach > 0:  # the score is linear in the weight
            most = parameters.max_push * _weight_per_push(model, sums)
            weight = max(weight, min(most, shortfall / (reach * model.factors(sums)[1])))
    return sign * round(weight)


class Fitter:
    """Fits messages one at a time, without numpy, for as long as the counts stand."""

    def __init__(self, model: Weighted) -> None:
        self._model = model
        # Most words share their counts with others.
        self._formulas: dict[bool | None, list[Formula]] = {
            left_out: [cache(formula) for formula in model.formulas(left_out)]
            for left_out in (False, True, None)
        }

    def fit(
        self, words: Sequence[tuple[str, WordCounts]], is_spam: bool, weight: int, by_hand: bool
    ) -> tuple[int, float]:
        """The new weight of a counted message, and by how much its push has moved."""

        def as_scored() -> tuple[Sums, float]:
            return self._sums(words, self._formulas[None], 0, 0, weight)

        sums, _ = self._sums(words, self._formulas[is_spam], is_spam, not is_spam, weight)
        new = fitted_weight(self._model, is_spam, sums, as_scored if by_hand else None)
        return new, abs(new - weight) / _weight_per_push(self._model, sums)

    def left_out_log_odds(
        self, words: Sequence[tuple[str, WordCounts]], is_spam: bool, weight: int
    ) -> float:
        """A counted message's, as if it hadn't been learnt."""
        sums, _ = self._sums(words, self._formulas[is_spam], is_spam, not is_spam, weight)
        return float(self._model.slope * (self._model.z(sums) - self._model.centre))

    def _sums(
        self,
        words: Sequence[tuple[str, WordCounts]],
        formulas: list[Formula],
        less_spam: int,
        less_ham: int,
        less_weight: int,
    ) -> tuple[Sums, float]:
        kind_of, own = self._model.kind_of, less_spam + less_ham
        rows, weights = [], []
        for word, (spam, ham, weight) in words:
            if spam + ham > own:
                rows.append(formulas[kind_of(word)](spam - less_spam, ham - less_ham))
                weights.append(weight - less_weight)
        *fixed, reach = zip(*rows, strict=True) if rows else [()] * 5
        pull = fsum(map(mul, reach, weights))
        return Sums._make((*map(fsum, fixed), len(words) - len(rows), pull)), fsum(reach)


def _weight_per_push(model: Weighted, sums: Sums) -> float:
    """A push of 1 raises the z of a message just like this one by about 1."""
    return float(model.factors(sums)[1]) / WEIGHT_UNIT**2
