"""Fitting every message's weight from nothing, with numpy. Never on the delivery path."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamnb.batches import batched
from spamnb.model import presumptions
from spamnb.model.fitting import fitted_weight
from spamnb.model.kinds import KINDS
from spamnb.model.terms import Sums
from spamnb.model.weighted import Weighted

Numbers = NDArray[Any]

# So many messages are scored together, to pass over those that plainly need no weight.
MESSAGES_AT_ONCE = 128
# The order of a pass shows in a small store's scores, and there more passes cost little.
_MOST_PASSES, _SPARE_FITS = 12, 20_000
_CORRECTION_PASSES = 3
# Spam among ham shows more clearly once the plainest of it has lost its weight.
_TRIALS = 2


class Messages(NamedTuple):
    """Some learnt messages. Their word ids lie end to end in `ids`, and `sizes` says how many.

    Id 0 is no word. It starts each message, since numpy's reduceat can't sum an empty run.
    """

    is_spam: Numbers
    is_decided: Numbers
    weights: Sequence[int]
    ids: Numbers
    sizes: Numbers


Batches = Iterable[Messages]


class Vocabulary(NamedTuple):
    """By word id. `weights` come from a layer underneath, which this fit leaves as it is."""

    spam: Numbers
    ham: Numbers
    kinds: Numbers
    weights: Numbers


def refit(
    model: Weighted, words: Vocabulary, messages: Callable[[], Batches], senders: Sequence[int]
) -> Iterator[tuple[int, bool]]:
    """Each message's weight, and whether its label is doubted.

    They are streamed, in an order unrelated to their class. `senders` numbers their addresses.
    """
    fit, parameters = _Fit(model, words, len(senders)), model.parameters
    is_doubted = np.zeros(len(senders), bool)
    for _ in range(_TRIALS):
        fit.sweep(messages(), is_doubted, parameters.trial_push)
        before = is_doubted
        is_doubted = presumptions.doubted(
            fit.log_odds(messages()), fit.is_spam, fit.is_decided, senders, parameters.suspect_from
        )
        if np.array_equal(before, is_doubted):
            break
    fit.start_again(words)  # so that the trials leave no trace where they doubt nothing
    for _ in range(min(_MOST_PASSES, 2 + _SPARE_FITS // model.totals.messages)):
        fit.sweep(messages(), is_doubted)
    for _ in range(_CORRECTION_PASSES * fit.is_decided.any()):  # last, to leave them in force
        fit.sweep(messages(), is_doubted, only_decided=True)
    return zip(fit.weights.tolist(), is_doubted.tolist(), strict=True)


def class_counts(messages: Batches) -> Numbers:
    """How many ham (row 0) and spam (row 1) hold each word id."""
    counts = np.zeros((2, 1), np.int64)
    for some in batched(messages, 32):
        for label in (0, 1):
            held = [each.ids[np.repeat(each.is_spam == label, each.sizes)] for each in some]
            tally = np.bincount(np.concatenate(held), minlength=counts.shape[1])
            counts = np.pad(counts, ((0, 0), (0, len(tally) - counts.shape[1])))
            counts[label] += tally
    counts[:, 0] = 0
    return counts


class _Block(NamedTuple):
    """Messages from number `first` on. The words of each lie in `ids` from its start to its end."""

    first: int
    ids: Numbers
    reaches: Numbers
    starts: Numbers
    ends: Numbers
    z: Numbers


class _Fit:
    def __init__(self, model: Weighted, words: Vocabulary, size: int) -> None:
        self._model, self._pulls = model, words.weights.astype(float)
        # Words with the same counts and kind behave alike, and there are few such sorts.
        base = int(words.ham.max()) + 1
        codes, sort_of = np.unique(
            (words.spam * base + words.ham) * len(KINDS) + words.kinds, return_inverse=True
        )
        self._sort_of = sort_of.astype(np.int32)
        self._sorts = (*np.divmod(codes // len(KINDS), base), codes % len(KINDS))
        self._left_out = np.concatenate([self._table(False), self._table(True)])
        self._reaches = self._left_out[:, -1].copy()
        # Only the pull changes from pass to pass, so the other sums are worked out once.
        self._fixed_sums, self._summed = np.zeros((size, len(Sums._fields))), 0
        self.weights = np.zeros(size, np.int64)
        self.is_spam, self.is_decided = np.zeros(size, bool), np.zeros(size, bool)

    def sweep(
        self,
        messages: Batches,
        is_doubted: Numbers,
        presumed_ham_push: float = inf,
        only_decided: bool = False,
    ) -> None:
        for block in self._blocks(messages):
            own = slice(block.first, block.first + len(block.z))
            is_spam, is_decided = self.is_spam[own], self.is_decided[own]
            is_near = np.where(is_spam, block.z, -block.z) < self._model.parameters.margin
            is_near |= self.weights[own] != 0
            most_push = np.where(is_spam | is_decided, inf, presumed_ham_push)
            most_push[is_doubted[own]] = 0
            for at in np.flatnonzero(is_near & is_decided if only_decided else is_near).tolist():
                self._fit_one(block, at, float(most_push[at]))

    def start_again(self, words: Vocabulary) -> None:
        self._pulls[:], self.weights[:] = words.weights, 0

    def log_odds(self, messages: Batches) -> Numbers:
        """Each message's, as if it hadn't been learnt."""
        z = np.concatenate([block.z for block in self._blocks(messages)])
        return np.asarray(self._model.slope * (z - self._model.centre))

    def _blocks(self, messages: Batches) -> Iterator[_Block]:
        own = slice(0, 0)
        for is_spam, is_decided, _, ids, sizes in messages:
            own = slice(own.stop, own.stop + len(sizes))
            self.is_spam[own], self.is_decided[own] = is_spam, is_decided
            ends = np.cumsum(sizes)
            starts = ends - sizes
            rows = self._sort_of.take(ids)
            rows += np.repeat(self.is_spam[own] * np.int32(len(self._sorts[0])), sizes)
            if own.stop > self._summed:
                self._fixed_sums[own] = np.add.reduceat(self._left_out.take(rows, 0), starts)
                self._summed = own.stop
            *unchanging, reach = self._fixed_sums[own].T
            reaches = self._reaches.take(rows)
            pulls = np.add.reduceat(reaches * self._pulls.take(ids), starts)
            z = self._model.z(Sums._make((*unchanging, pulls - reach * self.weights[own])))
            yield _Block(own.start, ids, reaches, starts, ends, z)

    def _fit_one(self, block: _Block, at: int, most_push: float) -> None:
        number, span = block.first + at, slice(block.starts[at] + 1, block.ends[at])
        ids, old = block.ids[span], int(self.weights[number])
        *unchanging, reach = self._fixed_sums[number].tolist()
        pull = float(block.reaches[span].dot(self._pulls.take(ids))) - reach * old
        as_scored = partial(self._as_scored, ids, old) if self.is_decided[number] else None
        sums = Sums._make((*unchanging, pull))
        new = fitted_weight(self._model, bool(self.is_spam[number]), sums, as_scored, most_push)
        if new != old:
            self._pulls[ids] += new - old
            self.weights[number] = new

    def _as_scored(self, ids: Numbers, weight: int) -> tuple[Sums, float]:
        table = self._counted.take(self._sort_of.take(ids), 0)
        *unchanging, reach = table.sum(0).tolist()
        pull = float((table[:, -1] * (self._pulls.take(ids) - weight)).sum())
        return Sums._make((*unchanging, pull)), reach

    @cached_property
    def _counted(self) -> Numbers:
        return self._table(None)

    def _table(self, left_out: bool | None) -> Numbers:
        """For each sort of word: its share of the `Sums`, with its reach in place of its pull."""
        spam, ham, kinds = self._sorts
        table = np.zeros((len(kinds), len(Sums._fields)))
        is_word = spam + ham > 0
        spam, ham = spam - (left_out is True), ham - (left_out is False)
        is_known = (spam >= 0) & (ham >= 0) & (spam + ham > 0)
        for kind, formula in enumerate(self._model.formulas(left_out, np.log)):
            chosen = is_known & (kinds == kind)
            *fixed, table[chosen, -1] = formula(spam[chosen], ham[chosen])
            table[chosen, :4] = np.column_stack(fixed)
        table[is_word & ~is_known, 4] = 1
        return table
