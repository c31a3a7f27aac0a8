"""Fitting every message's weight from nothing, with numpy. Never on the delivery path."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamnb.batches import batched
from spamnb.model.counts import KINDS
from spamnb.model.fitting import fitted_weight
from spamnb.model.weighted import Sums, Weighted

# Each message's class, whether it is a correction, and its word ids as little-endian uint32.
Packed = Iterable[tuple[bool, bool, bytes]]
Numbers = NDArray[Any]

# So many messages are scored together, to pass over those that plainly need no weight.
_BLOCK = 128
# The order of a pass shows in a small store's scores, and there more passes cost little.
_MOST_PASSES, _SPARE_FITS = 12, 20_000
_CORRECTION_PASSES = 3


class Vocabulary(NamedTuple):
    """By word id. `weights` come from a layer underneath, which this fit leaves as it is."""

    spam: Numbers
    ham: Numbers
    kinds: Numbers
    weights: Numbers


def refit(model: Weighted, words: Vocabulary, messages: Callable[[], Packed]) -> list[int]:
    """A weight for each message. They are streamed, in an order unrelated to their class."""
    fit = _Fit(model, words)
    for _ in range(min(_MOST_PASSES, 2 + _SPARE_FITS // model.totals.messages)):
        fit.sweep(messages())
    for _ in range(_CORRECTION_PASSES * fit.has_corrections):  # last, to leave them in force
        fit.sweep(messages(), only_corrections=True)
    return fit.weights


def class_counts(messages: Packed) -> Numbers:
    """How many ham (row 0) and spam (row 1) hold each word id."""
    counts = np.zeros((2, 1), np.int64)
    for batch in batched(messages, 4096):
        for label in (0, 1):
            ids = np.frombuffer(b"".join(row[2] for row in batch if row[0] == label), "<u4")
            tally = np.bincount(ids, minlength=counts.shape[1])
            counts = np.pad(counts, ((0, 0), (0, len(tally) - counts.shape[1])))
            counts[label] += tally
    return counts


class _Fit:
    def __init__(self, model: Weighted, words: Vocabulary) -> None:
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
        self._fixed_sums: list[Numbers] = []
        self.weights: list[int] = []
        self.has_corrections = False

    def sweep(self, messages: Packed, only_corrections: bool = False) -> None:
        for number, block in enumerate(batched(messages, _BLOCK)):
            self._fit_block(number, block, only_corrections)

    def _fit_block(self, number: int, block: list[tuple[bool, bool, bytes]], only: bool) -> None:
        labels, by_hand, blobs = zip(*block, strict=True)
        # Id 0 is no word. It starts each message, since reduceat can't sum an empty run.
        ids = np.frombuffer(b"\0\0\0\0".join((b"", *blobs)), "<u4").astype(np.intp)
        sizes = np.array([len(blob) // 4 + 1 for blob in blobs])
        starts, is_spam = np.cumsum(sizes) - sizes, np.array(labels, bool)
        rows = self._sort_of.take(ids) + np.repeat(is_spam * len(self._sorts[0]), sizes)
        if number == len(self._fixed_sums):  # only the pull changes from pass to pass
            self._fixed_sums.append(np.add.reduceat(self._left_out.take(rows, 0), starts))
            self.weights += [0] * len(block)
            self.has_corrections |= any(by_hand)
        *unchanging, reach = (fixed := self._fixed_sums[number]).T
        weights = np.array(self.weights[number * _BLOCK : number * _BLOCK + len(block)])
        reaches = self._reaches.take(rows)
        pulls = np.add.reduceat(reaches * self._pulls.take(ids), starts) - reach * weights
        z = self._model.z(Sums._make((*unchanging, pulls)))
        is_near = (np.where(is_spam, z, -z) < self._model.parameters.margin) | (weights != 0)
        if only:
            is_near &= np.array(by_hand, bool)
        for at in np.flatnonzero(is_near).tolist():
            span = slice(starts[at] + 1, starts[at] + sizes[at])
            own, old, sums = ids[span], int(weights[at]), fixed[at].tolist()
            sums[-1] = float(reaches[span].dot(self._pulls.take(own))) - sums[-1] * old
            as_scored = partial(self._as_scored, own, old) if by_hand[at] else None
            if (new := fitted_weight(self._model, bool(labels[at]), Sums(*sums), as_scored)) != old:
                self._pulls[own] += new - old
                self.weights[number * _BLOCK + at] = new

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
