"""Fitting every message's weight from nothing, with numpy. Never on the delivery path."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from spamnb.model.counts import Totals
from spamnb.model.fitting import weight_for
from spamnb.model.weighted import baseline_parts, scales, word_formula

_PASSES = 2
# Each message's class, and its word ids packed as little-endian 32-bit numbers.
Packed = Iterable[tuple[bool, bytes]]


def refit(totals: Totals, messages: Callable[[], Packed]) -> list[int]:
    """A weight for each message. They are streamed, in an order unrelated to their class."""
    ham, spam = class_counts(messages())
    # Words with the same two counts behave alike, and there are few such pairs.
    pairs, pair_of = np.unique(spam * (totals.ham + 1) + ham, return_inverse=True)
    pair_spam, pair_ham = np.divmod(pairs, totals.ham + 1)
    tables = [_left_out_table(totals, pair_spam, pair_ham, label) for label in (False, True)]
    reaches = [table[:, 2].take(pair_of) for table in tables]
    baseline = sum(baseline_parts(totals))

    word_weights = np.zeros(len(pair_of))
    weights: list[int] = []
    # Only the pull of the weights changes between passes; the rest of each score is kept.
    fixed: list[tuple[float, float, float]] = []
    for _ in range(_PASSES):
        for index, (is_spam, packed) in enumerate(messages()):
            ids = np.frombuffer(packed, "<u4").astype(np.intp)
            if index == len(fixed):
                sums = np.ones(len(ids)) @ tables[is_spam].take(pair_of.take(ids), 0)
                evidence, squares, reach, unknown = sums.tolist()
                per_evidence, per_pull, per_baseline = scales(squares, reach, unknown, baseline)
                fixed.append((evidence * per_evidence + baseline * per_baseline, per_pull, reach))
                weights.append(0)
            score, per_pull, reach = fixed[index]
            pull = float(reaches[is_spam].take(ids) @ word_weights.take(ids))
            score += (pull - reach * weights[index]) * per_pull
            weight = weight_for(score, is_spam, per_pull)
            if weight != weights[index]:
                word_weights[ids] += weight - weights[index]
                weights[index] = weight
    return weights


def class_counts(messages: Packed) -> NDArray[np.int64]:
    """How many ham (row 0) and spam (row 1) hold each word id."""
    counts = np.zeros((2, 1), np.int64)
    stream = iter(messages)
    while batch := list(islice(stream, 8192)):
        for label in (0, 1):
            ids = np.frombuffer(b"".join(ids for is_spam, ids in batch if is_spam == label), "<u4")
            tally = np.bincount(ids, minlength=counts.shape[1])
            counts = np.pad(counts, ((0, 0), (0, len(tally) - counts.shape[1])))
            counts[label] += tally
    return counts


def _left_out_table(
    totals: Totals, spam: NDArray[np.int64], ham: NDArray[np.int64], is_spam: bool
) -> NDArray[np.float64]:
    """Without one message of this class: evidence, its square, reach, and 1 for an unknown word."""
    spam, ham = spam - int(is_spam), ham - int(not is_spam)
    known = (spam >= 0) & (ham >= 0) & (spam + ham > 0)
    formula = word_formula(totals.spam - is_spam, totals.ham - (not is_spam), np.log)
    evidence, reach = formula(spam[known], ham[known])
    table = np.zeros((len(known), 4))
    table[known, :3] = np.column_stack((evidence, evidence * evidence, reach))
    table[~known, 3] = 1
    return table
